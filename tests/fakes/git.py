from tests.helpers import shell


def git(folder, *arguments):
    settings = [
        "user.name=Tests",
        "user.email=tests@example.invalid",
        "protocol.file.allow=always",
        "commit.gpgsign=false",
    ]
    return shell("git", *(word for setting in settings for word in ("-c", setting)), *arguments, cwd=folder).out.strip()


def commit(folder, files, submodules=None, tag=None):
    """Commit these files, in a repository that is made if need be. Returns the commit."""
    folder.mkdir(exist_ok=True)
    git(folder, "init", "--quiet")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    for path, other in (submodules or {}).items():
        git(folder, "submodule", "add", f"../{other.name}", path)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "Test")
    if tag:
        git(folder, "tag", tag)
    return git(folder, "rev-parse", "HEAD")


def publish(folder, server):
    """Serve a repository as plain files, as any web server can. That gives no shallow copies. Returns its URL."""
    git(folder, "update-server-info")
    for path in (folder / ".git").rglob("*"):
        if path.is_file():
            server.routes[f"/{folder.name}/{path.relative_to(folder / '.git').as_posix()}"] = path.read_bytes()
    return f"{server.url}/{folder.name}"
