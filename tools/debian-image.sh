#!/usr/bin/env bash
# Makes a local Docker image of a Redis server from Debian's packages, for a
# machine that reaches no image registry, and prints its tag.
#
#   tools/debian-image.sh [SUITE [PACKAGE]]
#
# SUITE is bullseye, bookworm (the default) or trixie. PACKAGE is redis-server
# (the default) or, in trixie, valkey-server. DEBIAN_MIRROR names the mirror;
# without it, the one in the machine's apt sources is used.
set -euo pipefail
# shellcheck source=tools/common.sh
. "$(dirname "$0")/common.sh"

suite=${1:-bookworm}
package=${2:-redis-server}
[[ $# -le 2 && $suite =~ ^[a-z]+$ && $package =~ ^(redis|valkey)-server$ ]] ||
	die "usage: $0 [SUITE [redis-server|valkey-server]]"
product=${package%-server}
tag=lualock-test:$suite-$product

have apt-get || die "this script needs apt-get, as on Debian or Ubuntu"
docker version >/dev/null || die "this script needs a Docker engine"

keyring=/usr/share/keyrings/debian-archive-keyring.gpg
if [ ! -e "$keyring" ]; then
	say "Debian's signing keys are missing: installing debian-archive-keyring"
	apt_get install debian-archive-keyring
fi

# shellcheck disable=SC2016 # apt fills in $(REPO_URI)
mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | sed -n '\|/debian/*$|p' | sed -n 1p)}
[ -n "$mirror" ] || die "apt knows no Debian mirror here: name one in DEBIAN_MIRROR"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
mkdir -p "$work"/{lists/partial,cache/archives/partial,empty} "$root"/{data,tmp,usr/{bin,sbin,lib,lib64,local/bin}}
touch "$work/status"
echo "deb [signed-by=$keyring] $mirror $suite main" >"$work/sources.list"

# The machine's proxy settings apply; its lists, packages and hooks do not. With
# nothing marked as installed, apt fetches every library that the server needs.
cat >"$work/apt.conf" <<CONF
Dir::Etc::SourceList "$work/sources.list";
Dir::Etc::SourceParts "$work/empty";
Dir::Etc::Preferences "$work/empty/none";
Dir::Etc::PreferencesParts "$work/empty";
Dir::State::Lists "$work/lists";
Dir::State::Status "$work/status";
Dir::State::extended_states "$work/extended_states";
Dir::Cache "$work/cache";
Debug::NoLocking "true";
Acquire::Languages "none";
Acquire::Retries "3";
APT::Default-Release "";
APT::Sandbox::User "$(id -un)";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear Acquire::IndexTargets::deb::DEP-11;
#clear Acquire::IndexTargets::deb::CNF;
CONF

say "making $tag from Debian's $package package"
apt-get -c "$work/apt.conf" -qq update --error-on=any >&2
apt-get -c "$work/apt.conf" -qq install --download-only --no-install-recommends "$package" >&2

# Newer suites put everything under /usr and count on these links.
for dir in bin sbin lib lib64; do ln -s "usr/$dir" "$root/$dir"; done
for deb in "$work"/cache/archives/*.deb; do
	dpkg-deb --fsys-tarfile "$deb" |
		tar -x -C "$root" --keep-directory-symlink --exclude=./usr/share/{doc,man,locale}
done
for program in server cli; do ln -s "/usr/bin/$product-$program" "$root/usr/local/bin/redis-$program"; done
chmod 1777 "$root/data" "$root/tmp"

tar -c -C "$root" --owner=0 --group=0 . |
	docker import -c 'ENV PATH=/usr/local/bin:/usr/bin' -c 'WORKDIR /data' -c 'CMD ["redis-server"]' - "$tag" >/dev/null
if ! docker run --rm --network none "$tag" redis-server --version >&2; then
	docker rmi "$tag" >/dev/null
	die "the server in $tag does not run"
fi
echo "$tag"
