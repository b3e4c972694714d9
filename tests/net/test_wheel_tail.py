"""Reading a wheel's metadata from its end."""

from bundler.net import wheel_tail
from tests.fakes.archives import wheel, zipped

APP = wheel("App", files={"vendored/App-1.0.dist-info/METADATA": "Name: decoy"})


def read(filename, data):
    return wheel_tail.read_metadata(filename, data[-400:], lambda start, end: data[start:end])


def test_the_wheels_own_metadata_is_found_whatever_its_case():
    assert read(APP.filename.lower(), APP.data) == APP.metadata


def test_a_vendored_packages_metadata_is_never_taken():
    assert read(APP.filename, zipped({"vendored/App-1.0.dist-info/METADATA": "Name: decoy"})) is None


def test_damage_anywhere_gives_the_right_metadata_or_none():
    results = set()
    for offset in range(len(APP.data)):
        damaged = bytearray(APP.data)
        damaged[offset] ^= 0x55
        results.add(read(APP.filename, bytes(damaged)))
    assert results == {APP.metadata, None}
