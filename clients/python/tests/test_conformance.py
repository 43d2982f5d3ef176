import json
from pathlib import Path
from typing import Any

import redis

from lualock import _protocol, _request, _router
from support import SCRIPTS, ServerTest

CONFORMANCE = json.loads((SCRIPTS / "conformance.json").read_bytes())
PACKAGED = Path(_protocol.__file__).parent / "scripts"


def raw(texts: list[str]) -> list[bytes]:
    return [text.encode("latin-1") for text in texts]


class ConformanceTest(ServerTest):
    def test_packaged_scripts_are_the_published_ones(self) -> None:
        copies = sorted(PACKAGED.iterdir())
        stems = [copy.stem for copy in copies]
        self.assertEqual(stems, ["acquire", "extend", "inspect", "release", "resume"])
        for copy in copies:
            self.assertEqual(copy.read_bytes(), (SCRIPTS / copy.name).read_bytes(), copy.name)

    def test_companion_keys(self) -> None:
        self.assertTrue(CONFORMANCE["companions"])
        for case in CONFORMANCE["companions"]:
            name, queue, fence = raw([case["name"], case["queue"], case["fence"]])
            self.assertEqual(_protocol.companion(name, b"queue"), queue)
            self.assertEqual(_protocol.companion(name, b"fence"), fence)

    def test_cases(self) -> None:
        self.assertTrue(CONFORMANCE["cases"])
        self.locks = self.client(decode_responses=True)
        for case in CONFORMANCE["cases"]:
            with self.subTest(case["name"]):
                self.redis.flushall()
                for step in case["steps"]:
                    if "error" in step:
                        with self.assertRaises(redis.ResponseError) as caught:
                            self.play(step)
                        self.assertIn(step["error"], str(caught.exception))
                    else:
                        self.expect(self.play(step), step["reply"])
                self.expect_keys(case["keys"])

    def play(self, step: dict[str, Any]) -> Any:
        if "command" in step:
            connection = self.redis.connection_pool.make_connection()
            try:
                connection.send_command(*raw(step["command"]))
                return connection.read_response()
            finally:
                connection.disconnect()
        script, arguments = _request.Script(step["script"]), raw(step["args"])
        call = _router.Call(script, raw(step["keys"]), lambda: arguments, _request.ACQUIRING)
        return self.locks._run(lambda engine: engine.router.run(call))

    def expect_keys(self, wanted: list[dict[str, Any]]) -> None:
        keys = raw([want["key"] for want in wanted])
        self.assertCountEqual(self.redis.keys(), keys)
        for key, want in zip(keys, wanted):
            self.expect(self.redis.type(key), want["type"])
            self.expect(self.redis.pttl(key), want["ttl"])
            if "value" in want:
                self.expect(self.redis.get(key), want["value"])

    def expect(self, got: Any, want: Any) -> None:
        if isinstance(want, dict):
            low, high = want["between"]
            self.assertTrue(low <= got <= high, f"{got} is not from {low} to {high}")
        elif isinstance(want, list):
            self.assertEqual(len(got), len(want), got)
            for pair in zip(got, want):
                self.expect(*pair)
        else:
            self.assertEqual(got, want.encode("latin-1") if isinstance(want, str) else want)
