"""Signatures over checksum lists, made and checked by OpenSSH's `ssh-keygen -Y`."""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path

from bundler import text
from bundler.errors import BundleError, IntegrityError, UsageError

NAMESPACE = "bundle"
_KEY_TYPES = ("ssh-", "ecdsa-", "sk-")


class MismatchError(IntegrityError):
    """The signature is not over these bytes, whoever made it."""


def _ssh_keygen(*arguments: str | Path, data: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    hint = "signatures need ssh-keygen from OpenSSH 8.2 or later"
    try:
        done = subprocess.run(["ssh-keygen", "-Y", *map(str, arguments)], input=data, capture_output=True)
    except FileNotFoundError:
        raise BundleError("ssh-keygen is not on PATH", hint=hint) from None
    if b"usage:" in done.stderr:
        raise BundleError("this ssh-keygen is too old", hint=hint)
    return done


def sign(data: bytes, key: Path) -> bytes:
    done = _ssh_keygen("sign", "-n", NAMESPACE, "-f", key, data=data)
    if done.returncode:
        raise UsageError(
            f"cannot sign with {key}",
            *text.decode(done.stderr).strip().splitlines()[-2:],
            hint="give an SSH private key; `ssh-keygen -t ed25519 -f KEY` makes one",
        )
    return done.stdout


def _allowed_signers(trust: Path) -> str:
    lines = [line.strip() for line in text.read_text(trust).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    if not lines or not all(any(word.startswith(_KEY_TYPES) for word in line.split()) for line in lines):
        raise UsageError(
            f"{trust} is neither an SSH public key nor an allowed-signers file", hint="give the signer's .pub file"
        )
    return "".join(f"trusted-key {line}\n" if line.startswith(_KEY_TYPES) else f"{line}\n" for line in lines)


def signer_of(data: bytes, signature: bytes | None, trust: Path, name: str) -> str:
    """Who among *trust* signed *data*. Raises if nobody did."""
    allowed = _allowed_signers(trust)
    if not signature:
        raise IntegrityError(f"{name} is not signed", hint="have the sender run `bundle sign --key KEY`")
    with tempfile.TemporaryDirectory() as folder:
        signers, sig = Path(folder, "signers"), Path(folder, "signature")
        signers.write_bytes(allowed.encode())
        sig.write_bytes(signature)
        if _ssh_keygen("check-novalidate", "-n", NAMESPACE, "-s", sig, data=data).returncode:
            raise MismatchError(
                f"the signature does not match {name}",
                "one of them was changed after signing",
                hint="do not install it; ask the sender for a fresh copy",
            )
        for principal in text.decode(_ssh_keygen("find-principals", "-f", signers, "-s", sig).stdout).splitlines():
            done = _ssh_keygen("verify", "-n", NAMESPACE, "-f", signers, "-I", principal, "-s", sig, data=data)
            if not done.returncode:
                return text.decode(done.stdout).strip().partition(" signature for ")[2]
    raise IntegrityError(f"{name} is signed by a key that is not in {trust}", hint="ask the sender which key they used")
