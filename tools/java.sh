#!/usr/bin/env bash
# Serves the Java client. "install" builds the jars and their tests, "bench" builds the
# benchmark, and "lint" runs the static checks, after getting the tools. The build fails on any warning.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/common.sh
. tools/common.sh
cd clients/java

need_jdk_and_maven() {
	need javac default-jdk-headless
	javac --release 17 -version >/dev/null 2>&1 || die "$(javac -version 2>&1) is too old: put JDK 17 or later on PATH and run again"
	need mvn maven
}

# The options keep colour codes out of the log, and spare a short run the optimizing compiler.
maven() { MAVEN_OPTS="-Djansi.noreset=true -XX:TieredStopAtLevel=1 ${MAVEN_OPTS:-}" mvn --batch-mode --quiet "$@" >&2; }

# digest FILE... sums up the files, and all that is in those that are directories.
digest() { find "$@" -type f -print0 | sort -z | xargs -0 cksum | cksum; }

# need_jars builds, unless it has already done so with this JDK and these files.
need_jars() {
	local recipe
	recipe=$(javac -version 2>&1 && digest ../../tools/java.sh pom.xml ./*/pom.xml ./*/src ../../scripts/*.lua)
	[ "$(cat lualock/target/recipe 2>/dev/null)" = "$recipe" ] && return
	say "clients/java: mvn package"
	rm -rf ./*/target
	maven --projects lualock,lualock-spring-boot-starter package jar:test-jar dependency:build-classpath
	# The same jars are tested on the newest libraries. "compile" compiles nothing here, but lets one module find the other.
	maven --activate-profiles newest -Dmaven.main.skip compile dependency:build-classpath
	printf '%s\n' "$recipe" >lualock/target/recipe
}

# need_bench compiles the benchmark, and writes its class path as a file of arguments for java.
need_bench() (
	cd ../../bench/java
	local client=(../../clients/java/lualock/target/lualock-*[0-9].jar) recipe
	recipe=$(digest pom.xml src ../../clients/java/lualock/target/recipe)
	[ "$(cat target/recipe 2>/dev/null)" = "$recipe" ] && return
	say "bench/java: javac"
	rm -rf target
	maven -DincludeScope=runtime dependency:build-classpath
	printf -- '-cp "%s"\n' "target/classes:${client[0]}:$(cat target/peers.classpath)" >target/classpath
	javac @target/classpath --release 17 -proc:none -Xlint:all,-path,-classfile -Werror -d target/classes src/main/java/bench/*.java >&2
	printf '%s\n' "$recipe" >target/recipe
)

case ${1:-} in
install)
	need_jdk_and_maven
	need_jars
	;;
bench)
	need_jdk_and_maven
	need_jars
	need_bench
	;;
lint)
	need_jdk_and_maven
	need_jars
	say "clients/java: checkstyle"
	maven -Dmaven.main.skip compile checkstyle:check
	need_bench
	say "bench/java: checkstyle"
	maven --file ../../bench/java checkstyle:check
	;;
*) die "usage: tools/java.sh install|bench|lint" ;;
esac
