"""Classifies errors: which are transient, and after which ones a script may have run."""

from __future__ import annotations

import copy
import re

import redis

# For some error codes, redis-py raises a class of its own and removes the code from the text. Which
# codes, and which classes exist, depends on its version. So we go by the class's name.
_CODE_OF_CLASS = {
    "AskError": "ASK",
    "BusyLoadingError": "LOADING",
    "ClusterCrossSlotError": "CROSSSLOT",
    "ClusterDownError": "CLUSTERDOWN",
    "MasterDownError": "MASTERDOWN",
    "MovedError": "MOVED",
    "NoPermissionError": "NOPERM",
    "NoScriptError": "NOSCRIPT",
    "OutOfMemoryError": "OOM",
    "ReadOnlyError": "READONLY",
    "TryAgainError": "TRYAGAIN",
}

# What twemproxy and Envoy reply when their own connection to a server fails, without the leading
# "ERR ". After PROXYLOST the command may have run. After PROXYDOWN it has not.
_CODE_OF_TEXT = {
    "unknown": "PROXYLOST",
    "Connection reset by peer": "PROXYLOST",
    "Connection timed out": "PROXYLOST",
    "Operation timed out": "PROXYLOST",
    "Broken pipe": "PROXYLOST",
    "No route to host": "PROXYLOST",
    "Host is unreachable": "PROXYLOST",
    "Host is down": "PROXYLOST",
    "Network is unreachable": "PROXYLOST",
    "upstream failure": "PROXYLOST",
    "upstream protocol error": "PROXYLOST",
    "Connection refused": "PROXYDOWN",
    "no upstream host": "PROXYDOWN",
}

# Before 7.0, Redis wraps the error of a command that a script ran.
_FIRST_WORD = re.compile(r"(?:Error running script .*?script: ?\d+: -?)?([A-Z]{3,})(?: |$)")

_TRANSIENT = {
    "LOADING", "BUSY", "READONLY", "MASTERDOWN", "NOREPLICAS", "CLUSTERDOWN", "TRYAGAIN",
    "MAXCLIENTS", "NONLOCAL", "PROXYLOST", "PROXYDOWN",
}

_KNOWN = {*_TRANSIENT, *_CODE_OF_CLASS.values()}

# The queue's key may be the cause of these errors, so the call is tried again without that key.
QUEUE_REFUSALS = {"NOPERM", "CROSSSLOT", "TRYAGAIN", "NONLOCAL", "OOM", "ERR"}

# These errors can stop a script halfway. Redis keeps what the script had written until then.
HALFWAY = {"ERR", "NONLOCAL"}


def code(error: BaseException) -> str:
    """Returns the word that classifies a server's reply, or "" if the error is no reply.

    Redis gives only ERR for some faults that we must tell from the rest, so MAXCLIENTS, NONLOCAL,
    PROXYLOST and PROXYDOWN are our own words.
    """
    text = str(error)
    if known := _CODE_OF_CLASS.get(type(error).__name__):
        return known
    if isinstance(error, redis.AuthenticationError):
        return "NOAUTH"
    if text.startswith("max number of clients"):
        return "MAXCLIENTS"
    if not isinstance(error, redis.ResponseError):
        return ""
    if "to access a non local key" in text:
        return "NONLOCAL"
    if "while the cluster is down" in text:
        return "CLUSTERDOWN"
    word = _FIRST_WORD.match(text)
    # redis-py takes "ERR " off the text, so an unknown word such as ACL may be the second one.
    return _CODE_OF_TEXT.get(text) or (word[1] if word and word[1] in _KNOWN else "ERR")


def is_transient(error: BaseException) -> bool:
    if word := code(error):
        return word in _TRANSIENT
    network = isinstance(error, (redis.ConnectionError, redis.TimeoutError))
    cause = type(error.__cause__ or error.__context__)
    return network and cause.__name__ != "SSLCertVerificationError"


def duplicate(error: Exception) -> Exception:
    """Copies an error that is raised to many callers.

    If they shared one object, it would collect the tracebacks of them all.
    """
    try:
        copied = copy.copy(error)
    except Exception:
        return error
    copied.__cause__ = error.__cause__ or error.__context__
    return copied
