#!/bin/sh
# Installs the RISC-V compiler if it is missing and apt-get needs no password. Otherwise says what to install.
package=gcc-riscv64-unknown-elf
command -v riscv64-unknown-elf-gcc >/dev/null && exit
sudo=$([ "$(id -u)" = 0 ] || echo sudo -n)
if [ "${MACC9_NO_INSTALL:-0}" = 0 ] && $sudo apt-get --version >/dev/null 2>&1; then
    echo "Installing $package with apt-get: 40 MB to download. MACC9_NO_INSTALL=1 forbids this."
    $sudo apt-get update -qq &&
        $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $package &&
        exit
fi
echo "error: riscv64-unknown-elf-gcc is missing. On Debian and Ubuntu: sudo apt-get install $package" >&2
exit 2
