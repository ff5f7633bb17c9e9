#!/usr/bin/env bash
# bash colab_setup.sh DIRECTORY [PYTHON]
#
# The set-up cell runs this on Colab. It installs the package, and the libraries that
# PYTHON lacks, into DIRECTORY, and changes nothing outside it. DIRECTORY is created
# atomically, so an interrupted install starts again from the beginning.
set -euo pipefail
directory=${1:?pass the directory to install into} python=${2:-python3}
[[ -d $directory ]] && exit
root=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
staging=$(mktemp -d "$directory.XXXXXX")
trap 'rm -rf "$staging"' EXIT

"$python" "$root/scripts/colab_install.py" "$staging/packages"
mv "$staging/packages" "$directory"
