#!/usr/bin/env bash
# ./run.sh               open the notebooks in JupyterLab
# ./run.sh test [ARGS]   run the unit tests and the notebooks; ARGS go to pytest
# ./run.sh ARGS          run `workshop ARGS`, such as train, generate or doctor
#
# The first run creates .venv. The first `test` adds the tools that only tests need.
set -euo pipefail
root=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd -P)
installer=$root/scripts/install.py
case $OSTYPE in
  msys* | cygwin*) bin=$root/.venv/Scripts ;;
  *) bin=$root/.venv/bin ;;
esac

exit_with_error() {
  echo "$*" >&2
  exit 1
}

# probe_python VERSION COMMAND...
# Print the interpreter's path if it is supported and its version starts with VERSION.
probe_python() {
  "${@:2}" -X utf8 -c 'import sys
if sys.version_info < (3, 13) or not sys.version.startswith(sys.argv[1]): sys.exit(1)
sys.stdout.write(sys.executable)' "$1" 2>/dev/null
}

# find_python PREFERRED_VERSION
find_python() {
  local version python
  if [[ ${PYTHON:-} ]]; then
    probe_python 3 "$PYTHON"
    return
  fi
  for version in "$1" 3.14 3.13; do
    # pyenv's shim for a version works only while that version is selected.
    PYENV_VERSION=$version probe_python "$version" "python$version" && return
    probe_python "$version" py "-$version" && return
    for python in python3 python; do probe_python "$version" $python && return; done
  done
  for python in python3 python py; do probe_python 3 $python && return; done
}

if ! "$bin/python" "$installer" --check-environment 2>/dev/null; then
  preferred=$(<"$root/.python-version")
  python=$(find_python "$preferred") || exit_with_error \
    "Found no Python 3.13 or later${PYTHON:+ at PYTHON=$PYTHON}." \
    "Install Python $preferred, or pass an interpreter: PYTHON=PATH ./run.sh"
  echo "Creating .venv with $python." >&2
  "$python" -m venv --clear "$root/.venv" >&2 ||
    exit_with_error "Could not create .venv, for the reason above."
fi

(($#)) || set -- lab
export PATH=$bin:$PATH
if [[ $1 == test ]]; then
  "$bin/python" "$installer" --test >&2
  cd "$root"
  exec "$bin/python" -m pytest --nbval --nbval-current-env "${@:2}"
fi
"$bin/python" "$installer" >&2
if [[ $1 == lab ]]; then cd "$root"; fi
exec "$bin/workshop" "$@"
