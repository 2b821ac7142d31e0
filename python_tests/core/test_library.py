"""The build's part of every cache key."""

import shutil

import pytest

from triton_ext.core import library, settings, switch


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of the package, from which `key` is made."""
    library.build_id()
    copy = shutil.copytree(library.PATH.parent, tmp_path / "triton_ext")
    monkeypatch.setattr(library, "PATH", copy / library.PATH.name)
    monkeypatch.setattr(library, "build_id", library.build_id.__wrapped__)
    return copy


def key():
    return switch.key_of.__wrapped__(settings.current())


def test_a_change_to_any_python_file_changes_the_cache_key(package):
    files, original = sorted(package.rglob("*.py")), key()
    assert {package, package / "compiler", package / "simt"} < {file.parent for file in files}
    for file in files:
        text = file.read_bytes()
        file.write_bytes(text + b"#")
        assert key() != original, file
        file.write_bytes(text)
    assert key() == original


def test_a_file_in_a_new_folder_counts_and_bytecode_does_not(package):
    original = key()
    (package / "core/__pycache__").mkdir(exist_ok=True)
    (package / "core/__pycache__/switch.pyc").write_bytes(b"\0")
    assert key() == original
    (package / "core/deeper").mkdir()
    (package / "core/deeper/__init__.py").touch()
    assert key() != original
