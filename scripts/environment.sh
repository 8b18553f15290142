# Sourced by the other scripts. Moves to the repository's root and activates .venv, having put in it
# all that building, testing and linting need. A change to pyproject.toml refreshes it.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
[ -x .venv/bin/pip ] || python3 -m venv .venv
source .venv/bin/activate
if ! cmp --silent pyproject.toml .venv/installed.toml; then
  pip install --quiet "pip>=26.2"
  pip install --quiet --group build --group lint
  pip install --quiet --no-build-isolation --only-deps ".[test]"
  cp pyproject.toml .venv/installed.toml
fi
