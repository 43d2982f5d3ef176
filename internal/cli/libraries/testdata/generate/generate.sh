#!/usr/bin/env bash
# Runs the real libraries, and rewrites keys.json and names.json in ../../librariestest with what they wrote.
# It needs redis-server 6.2 or later, JDK 17, Maven, Node 20 and Python 3.10, and installs the libraries outside the tree.
# It starts its own server on the loopback port in the first argument, or on 16479. CI does not run it.
# The versions are pinned here and in pom.xml. When you change one, change the label in keys.py too.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
port=${1:-16479}
work=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$work"' EXIT
cd "$work"

mvn -B -q -f "$here/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath -Dmdep.outputFile="$work/classpath"
npm install --silent --prefix . redis-semaphore@5.8.0 ioredis@6.1.0
python3 -m venv venv
venv/bin/pip install -q python-redis-lock==4.0.1 pottery==3.0.1 redis==8.2.1
CLASSPATH=$(cat classpath)
export CLASSPATH NODE_PATH=$work/node_modules

redis-server --bind 127.0.0.1 --port "$port" --save '' >server.log &
server=$!
until grep -q 'Ready to accept' server.log; do
	kill -0 "$server" # stops the script if the port was taken, before it writes to someone else's server
	sleep 0.1
done

java -Dfile.encoding=UTF-8 "$here/Names.java" >names
venv/bin/python "$here/keys.py" "$port" >keys
for file in names keys; do
	{ echo '['; sed '$!s/$/,/' "$file"; echo ']'; } >"$here/../../librariestest/$file.json"
done
