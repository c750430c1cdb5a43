# shellcheck shell=bash
# The AWS command, which hands out a profile's credentials, and Azurite, Microsoft's emulator of Azure Storage.
conda_env aws 'awscli>=2.9'
command -v npm >/dev/null || apt_install nodejs npm
[ -x "$DEPS/azurite/node_modules/.bin/azurite-blob" ] ||
    npm install --prefix "$DEPS/azurite" --ignore-scripts --no-audit --no-fund --loglevel error azurite@3.35.0
