"""The flags that describe a target."""

import click

from bundler.cli.options import together
from bundler.request.model import CHOICES

kind = click.option(
    "--kind", type=click.Choice(CHOICES["kind"], case_sensitive=False), help="What to carry. By default, wheels."
)
flags = together(
    click.option(
        "--platform",
        multiple=True,
        metavar="NAME",
        help="linux-x86_64, linux-aarch64, windows-x86_64, macos-arm64 or macos-x86_64.",
    ),
    click.option("--python", multiple=True, metavar="VERSION", help="Like 3.11, 3.11.7 or 3.13t."),
    click.option("--glibc", metavar="VERSION", help="The target's glibc. By default 2.28."),
    click.option("--glibcxx", metavar="VERSION", help="The newest GLIBCXX in the target's libstdc++, like 3.4.25."),
    click.option("--macos", metavar="VERSION", help="The target's macOS."),
    click.option("--gpu", multiple=True, metavar="NAME", help="Like sm_80, A100 or gfx90a; or none."),
    click.option("--driver", metavar="VERSION", help="The target's NVIDIA driver, like 525.60.13."),
    click.option("--r-version", metavar="VERSION", help="The target's R, like 4.4."),
    click.option(
        "--target",
        multiple=True,
        metavar="PRESET|FILE",
        help="Like rhel8 or ubuntu22.04, or a file from `bundle probe`.",
    ),
    click.option(
        "--abi", type=click.Choice(CHOICES["abi"]), help="The C++ ABI of libtorch on Linux. By default cxx11."
    ),
)
force = click.option(
    "--force", is_flag=True, help="Go on although the build does not suit the target. The manifest says so."
)
