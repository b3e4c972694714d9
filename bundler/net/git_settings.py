"""The environment variables that git runs with: the session's proxy, CAs, mirrors and logins."""

from __future__ import annotations

import os
from pathlib import Path

from bundler.net import tls, urls
from bundler.net.session import Session

# A hook, an alias or a dotfile manager leaves variables set that choose the repository, its index, its objects or its
# templates. Git gains more of them with time, so all go but these, which say how to reach a server and log in.
_KEPT_PREFIXES = ("GIT_SSH", "GIT_SSL_", "GIT_PROXY_", "GIT_HTTP_", "GIT_CURL_", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_")
_KEPT = {
    "GIT_ALLOW_PROTOCOL",
    "GIT_ASKPASS",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
    "GIT_EXEC_PATH",
    "GIT_LFS_SKIP_SMUDGE",
}
# So that a checkout has the same bytes on every host.
_SAME_BYTES = [("core.autocrlf", "false"), ("core.eol", "lf"), ("core.longpaths", "true")]


def inherited_environment() -> dict[str, str]:
    """This process's variables, for git or for a program that may run it."""
    variables = {}
    for name, value in os.environ.items():
        if not name.startswith("GIT_") or name in _KEPT or name.startswith(_KEPT_PREFIXES):
            variables[name] = value
    return variables


def environment(session: Session, url: str, scratch: Path) -> dict[str, str]:
    """For fetching *url*. Settings go in variables, which other users cannot read, unlike a command line."""
    variables = inherited_environment()
    variables |= {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}

    network = session.network
    # Git takes one PEM file, and trusts it in place of the system's store. So a user who has told git which file
    # that is keeps it, unless this fetch names a CA.
    is_chosen = "GIT_SSL_CAINFO" in variables and not network.cert
    if not is_chosen and (authorities := tls.ca_bundle(network.cert)):
        (scratch / "ca.pem").write_text(authorities)
        variables["GIT_SSL_CAINFO"] = str(scratch / "ca.pem")
    if network.client_cert:
        variables["GIT_SSL_CERT"] = variables["GIT_SSL_KEY"] = str(network.client_cert.absolute())

    # CI systems give git its credentials in these same variables, so ours are numbered after theirs.
    inherited_count = variables.get("GIT_CONFIG_COUNT", "")
    count = int(inherited_count) if inherited_count.isdecimal() else 0
    for key, value in _configuration(session, url):
        variables[f"GIT_CONFIG_KEY_{count}"], variables[f"GIT_CONFIG_VALUE_{count}"] = key, value
        count += 1
    variables["GIT_CONFIG_COUNT"] = str(count)
    return variables


def _configuration(session: Session, url: str) -> list[tuple[str, str]]:
    settings = list(_SAME_BYTES)
    if url.startswith("file:"):
        settings.append(("protocol.file.allow", "always"))
    for upstream, mirror in session.mirrors.pairs:
        settings.append((f"url.{urls.redact(mirror)}/.insteadOf", f"{upstream}/"))

    actual_url = urls.redact(session.mirrors.apply(url))
    if not urls.is_remote(actual_url):
        return settings
    session.hosts.add(urls.host(actual_url))
    if proxy := session.proxy_for(actual_url):
        settings.append(("http.proxy", proxy))
    if authorization := session.authorization(actual_url):
        site = f"{urls.origin(actual_url).scheme}://{urls.host(actual_url)}/"
        settings.append((f"http.{site}.extraHeader", f"Authorization: {authorization}"))
        # Git would send the header on to wherever it was redirected.
        settings.append(("http.followRedirects", "false"))
    return settings
