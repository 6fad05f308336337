#!/bin/sh
# Usage: setup.sh [NAME [ARGUMENT...]]
# Installs the project's dependencies if they are missing or out of date, then runs scripts/NAME.ts under the
# project's own Bun. It is shell because a fresh machine has either Node or Bun, and we cannot know which.
set -eu
cd "$(dirname "$0")/.."

bun=$PWD/node_modules/.bin/bun
stamp=node_modules/.hlx-installed
wanted=$(cat package.json package-lock.json | cksum)

if [ ! -x "$bun" ] || [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
  echo "Installing dependencies" >&2
  if command -v npm >/dev/null; then
    # Only Bun's own install script is needed. The rest compile addons for ssh2 that hlx leaves out.
    npm install --include=dev --no-save --ignore-scripts --no-audit --no-fund --loglevel=error >&2
    "$bun" --version >/dev/null 2>&1 || npm rebuild bun --ignore-scripts=false --loglevel=error >&2
  elif command -v bun >/dev/null; then
    bun install --no-save >&2
  else
    echo "Building hlx needs either Node with npm, or Bun." >&2
    exit 1
  fi
  echo "$wanted" >"$stamp"
fi

[ $# -gt 0 ] || exit 0
script=scripts/$1.ts
shift
PATH=$PWD/node_modules/.bin:$PATH exec "$bun" --no-env-file "$script" "$@"
