"""Signatures over checksum lists, made and checked by OpenSSH's `ssh-keygen -Y`."""

from __future__ import annotations

import re
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from bundler.errors import BundleError, IntegrityError, UsageError
from bundler.system import process, text

NAMESPACE = "bundle"
_KEY_TYPES = ("ssh-", "ecdsa-", "sk-")
_HAS_KEY = re.compile(rf"(^|\s)({'|'.join(_KEY_TYPES)})")


class UnsupportedError(BundleError):
    """This machine has no ssh-keygen that can check the signature."""


def _ssh_keygen(*arguments: str | Path, data: bytes = b"") -> process.Completed:
    hint = "signatures need ssh-keygen from OpenSSH 8.2 or later"
    try:
        result = process.run(["ssh-keygen", "-Y", *arguments], stdin=data)
    except FileNotFoundError as error:
        raise UnsupportedError("ssh-keygen is not on PATH", hint=hint) from error
    if b"usage:" in result.stderr:
        raise UnsupportedError("this ssh-keygen is too old", hint=hint)
    if not result.ok and b"in FIPS mode" in result.stderr:
        why = text.decode(result.stderr).strip().splitlines()[0]
        raise UnsupportedError("this machine forbids the key's type", why, hint="sign with an RSA or ECDSA key")
    return result


def sign(data: bytes, key: Path) -> bytes:
    result = _ssh_keygen("sign", "-n", NAMESPACE, "-f", key, data=data)
    if not result.ok:
        raise UsageError(
            f"cannot sign with {key}",
            *text.decode(result.stderr).strip().splitlines()[-2:],
            hint="give an SSH private key; `ssh-keygen -t ed25519 -f KEY` makes one",
        )
    return result.stdout


def _allowed_signers(trust: Path) -> str:
    lines = [line.strip() for line in text.read_text(trust).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    if not lines or not all(map(_HAS_KEY.search, lines)):
        raise UsageError(
            f"{trust} is neither an SSH public key nor an allowed-signers file", hint="give the signer's .pub file"
        )
    return "".join(f"{_with_principal(line)}\n" for line in lines)


def _with_principal(line: str) -> str:
    """A bare public key goes by its comment, which is usually its owner's address."""
    if not line.startswith(_KEY_TYPES):
        return line
    comment = line.split()[2:]
    # In an allowed-signers file a principal is a pattern, and one word.
    name = re.sub(r"[^\w@.+-]+", "-", "-".join(comment)).strip("-")
    return f"{name or 'trusted-key'} {line}"


@contextmanager
def _as_file(content: bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file")
        path.write_bytes(content)
        yield path


def key_of(data: bytes, signature: bytes) -> str | None:
    """The key that signed these bytes, as ``ED25519 key SHA256:...``; ``None`` if the signature is not over them."""
    with _as_file(signature) as sig:
        result = _ssh_keygen("check-novalidate", "-n", NAMESPACE, "-s", sig, data=data)
    return text.decode(result.stdout).strip().rpartition(" with ")[2] if result.ok else None


def is_mismatch(data: bytes, signature: bytes) -> bool:
    """Whether the signature is surely not over these bytes. A machine that cannot check it has no complaint."""
    try:
        return key_of(data, signature) is None
    except (UnsupportedError, OSError):  # the second for a full temporary folder
        return False


def signer_of(data: bytes, signature: bytes | None, trust: Path, name: str) -> str:
    """Who among *trust* signed *data*. Raises if nobody did."""
    allowed = _allowed_signers(trust)
    if not signature:
        raise IntegrityError(f"{name} is not signed", hint="have the sender run `bundle sign --key KEY`")
    if key_of(data, signature) is None:
        raise IntegrityError(
            f"the signature does not match {name}",
            "one of them was changed after signing",
            hint="do not install it; ask the sender for a fresh copy",
        )
    with _as_file(allowed.encode()) as signers, _as_file(signature) as sig:
        principals = _ssh_keygen("find-principals", "-f", signers, "-s", sig).stdout
        for principal in text.decode(principals).splitlines():
            result = _ssh_keygen("verify", "-n", NAMESPACE, "-f", signers, "-I", principal, "-s", sig, data=data)
            if result.ok:
                # It prints: Good "bundle" signature for NAME with TYPE key FINGERPRINT
                return text.decode(result.stdout).strip().partition(" signature for ")[2]
    raise IntegrityError(f"{name} is signed by a key that is not in {trust}", hint="ask the sender which key they used")
