# Sourced by the other scripts. Moves to the repository's root and activates .venv, having put in it
# what building needs. A change to pyproject.toml refreshes it.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
[ -x .venv/bin/pip ] || python3 -m venv .venv
source .venv/bin/activate

# usage: provide NAME PIP_ARGUMENT...
# Scripts that run side by side take turns. Most modules are never imported, so none is compiled.
provide() (
  is_current() { cmp --silent pyproject.toml ".venv/$1.toml"; }
  is_current "$1" || flock 9
  is_current "$1" && return
  pip install --quiet --no-compile "${@:2}" && cp pyproject.toml ".venv/$1.toml"
) 9>.venv/install.lock

provide_test_packages() { provide test --no-build-isolation --only-deps ".[test]"; }

provide pip "pip>=26.2"
provide build --group build
