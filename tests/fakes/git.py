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
