"""The platforms of a release, by their Rust target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Platform:
    archive: str
    """The end of its archive's name."""
    npm_os: str
    npm_cpu: str
    wheel_tag: str

    @property
    def command(self) -> str:
        return "typestamp.exe" if self.npm_os == "win32" else "typestamp"

    @property
    def npm_package(self) -> str:
        return f"typestamp-cli-{self.npm_os}-{self.npm_cpu}"


# The Makefile builds for these versions of glibc and macOS.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": Platform("linux-x86_64", "linux", "x64", "manylinux_2_28_x86_64"),
    "aarch64-unknown-linux-gnu": Platform("linux-aarch64", "linux", "arm64", "manylinux_2_28_aarch64"),
    "x86_64-apple-darwin": Platform("darwin-x86_64", "darwin", "x64", "macosx_13_0_x86_64"),
    "aarch64-apple-darwin": Platform("darwin-arm64", "darwin", "arm64", "macosx_13_0_arm64"),
    "x86_64-pc-windows-msvc": Platform("windows-x86_64", "win32", "x64", "win_amd64"),
}
