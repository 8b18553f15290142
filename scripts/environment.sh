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

# XGBoost 3.5 is the tests' reference, and 3.4 must read our files. Both ask for Python 3.12 but run on
# 3.11, and they need nothing more for a CPU.
export XGBOOST_3_4=$VIRTUAL_ENV/xgboost-3.4
provide_test_packages() {
  provide test --no-build-isolation --only-deps ".[test]"
  provide xgboost --no-deps --ignore-requires-python "xgboost==3.5.*"
  provide older-xgboost --no-deps --ignore-requires-python --upgrade --target "$XGBOOST_3_4" \
    "xgboost-cpu==3.4.*"
}

provide pip "pip>=26.2"
provide build --group build
