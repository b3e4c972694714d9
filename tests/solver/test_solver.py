import pytest

from tests.fakes.archives import Archive, sdist, wheel
from tests.helpers import LINUX, notes, versions


@pytest.mark.parametrize("html", [False, True])
def test_yanked_pre_and_too_new_releases_are_passed_over(pypi, plan, html):
    pypi.html_only = html
    pypi.add(wheel("lib", "1.0"), wheel("lib", "4.0rc1"), wheel("lib", "1.5", headers=["Requires-Python: >=3.13"]))
    pypi.add(wheel("lib", "2.0"), yanked="broken")
    pypi.add(wheel("lib", "3.0"), requires_python=">=3.12")
    assert versions(plan("none", "lib", *LINUX)) == {"lib": "1.0"}
    assert versions(plan("none", "lib", "--pre", *LINUX)) == {"lib": "4.0rc1"}
    assert versions(plan("none", "lib>=4.0rc1", *LINUX)) == {"lib": "4.0rc1"}
    pinned = plan("none", "lib==2.0", *LINUX)
    assert versions(pinned) == {"lib": "2.0"}
    assert "yanked: broken" in notes(pinned, warning=True)


def test_extras_cycles_and_extras_that_name_each_other(pypi, plan):
    pypi.add(wheel("app", requires=["lib", "other"]), wheel("other", requires=["lib[all]", "app"]))
    pypi.add(wheel("lib", requires=["lib[Fast_IO]; extra == 'all'", "io; extra == 'fast-io'", "no; extra == 'docs'"]))
    pypi.add(wheel("io"), wheel("no"))
    assert set(versions(plan("none", "app", *LINUX))) == {"app", "lib", "other", "io"}
    assert "has no extra named nope" in notes(plan("none", "lib[nope]", *LINUX), warning=True)


def test_backtracking_explains_itself_and_drops_what_it_tried(pypi, plan):
    pypi.add(wheel("a", "1", ["c<2"]), wheel("a", "2", ["c>=2", "tried"]), wheel("b", requires=["c<2"]))
    pypi.add(wheel("c", "1"), wheel("c", "2"), wheel("tried"))
    result = plan("none", "a", "b", *LINUX)
    assert versions(result) == {"a": "1", "b": "1.0", "c": "1"}
    assert "took a 1, not 2: it needs c>=2, and the bundle has c 1" in notes(result)


def test_a_package_is_not_walked_back_to_its_first_release_for_an_earlier_choice(pypi, plan):
    pypi.add(wheel("first", "1", ["c"]), wheel("first", "2", ["c>=2"]), wheel("c", "1"), wheel("c", "2"))
    pypi.add(wheel("second", "0.1"), *(wheel("second", f"{n}", ["c<2"]) for n in range(1, 9)))
    assert versions(plan("none", "first", "second", *LINUX)) == {"first": "1", "second": "8", "c": "1"}


def test_a_cycle_whose_members_rule_each_other_out_is_no_solution(pypi, fetch):
    releases = ["a 1 d[x] b<2", "a 2 b==1 d>=2", "b 1 a<2 e[x]", "b 2 c[x]<2 a[x]", "c 1 b>=2 b", "c 2 d<2 e[x]"]
    releases += ["d 1 e>=2 e==1", "d 2 c[x]==1 e[x]", "e 1 b[x] d[x]", "e 2 b[x] a[x]"]
    for name, version, always, extra in map(str.split, releases):
        pypi.add(wheel(name, version, [always, f"{extra}; extra == 'x'"]))
    assert "no version of" in fetch("none", "a[x]", "c", "--dry-run", code=3).err


def test_a_conflict_names_who_wants_what(pypi, fetch):
    pypi.add(wheel("a", requires=["c<2"]), wheel("b", requires=["c>=2"]), wheel("c", "1"), wheel("c", "2"))
    error = fetch("none", "a", "b", *LINUX, code=3).err
    assert "a 1.0 needs c<2" in error
    assert "b 1.0 needs c>=2" in error


def test_each_wheel_of_a_release_is_read_for_itself(pypi, plan):
    pypi.add(wheel("lib", requires=["cuda"], tag="py3-none-linux_x86_64"), wheel("lib", tag="py3-none-win_amd64"))
    pypi.add(wheel("cuda"))
    assert set(versions(plan("none", "lib", *LINUX))) == {"lib", "cuda"}
    assert set(versions(plan("none", "lib", "--platform", "windows"))) == {"lib"}


def test_malformed_metadata_passes_a_release_over_with_a_note(pypi, plan):
    pypi.add(wheel("lib", "1"), wheel("lib", "2", ["what (>=1.*.2)"]))
    result = plan("none", "lib", *LINUX)
    assert versions(result) == {"lib": "1"}
    assert "metadata is malformed" in notes(result)


def test_case_3_a_source_only_release_is_never_passed_over_in_silence(pypi, plan):
    pypi.add(wheel("lib", "1.0"), sdist(wheel("lib", "2.0")))
    pypi.add(wheel("hydra", "0.11", ["conf<2"]), wheel("hydra", "1.3", ["conf>=2"]))
    pypi.add(wheel("conf", "1"), wheel("conf", "2", ["antlr==4.9"]), sdist(wheel("antlr", "4.9")))
    warnings = notes(plan("none", "lib", "hydra", *LINUX), warning=True).splitlines()
    assert warnings[0].startswith(
        "took hydra 0.11, not 1.3: it needs conf 2, and that needs antlr==4.9 (antlr 4.9: it has no wheel"
    )
    assert warnings[1].startswith("took lib 1.0, not 2.0: it has no wheel")
    assert all("--build-sdists" in warning for warning in warnings)


def test_exclude_newer_counts_the_whole_day_and_says_where_it_cannot_tell(pypi, plan):
    pypi.add(wheel("lib", "1"), upload_time="2024-06-30T23:00:00.123456Z")
    pypi.add(wheel("lib", "2"), upload_time="2024-07-01T00:00:01Z")
    pypi.add(wheel("undated"))
    result = plan("none", "lib", "undated", "--exclude-newer", "2024-06-30", *LINUX)
    assert versions(result)["lib"] == "1"
    assert "no date for undated" in notes(result, warning=True)


def test_an_index_that_misdescribes_a_wheel_is_found_out_and_overruled(pypi, fetch):
    true = wheel("app", requires=["hidden"])
    pypi.add(Archive(true.filename, true.data, wheel("app").metadata), wheel("hidden"), metadata=True)
    assert set(versions(fetch("none", "app").json)) == {"app", "hidden"}
