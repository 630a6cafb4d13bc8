import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdd.clinic.web import config
from avdd.core.errors import AvddError


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "clinic.example.org"])
def test_other_hosts_need_public_url(host):
    with pytest.raises(AvddError, match="plain HTTP"):
        config.Address(host)


@pytest.mark.parametrize(
    "url",
    ["http://example.org", "example.org", "https://", "https://example.org/voice", "https://["],
)
def test_public_url_must_be_https_origin(url):
    with pytest.raises(AvddError, match="--public-url must be"):
        config.Address(public_url=url)


def test_public_url_is_normalized():
    assert config.Address(public_url="https://Example.org:443/").base_url == "https://example.org"


def test_data_directory_is_private(tmp_path):
    config.create_data_directory(tmp_path / "data")
    assert stat.S_IMODE((tmp_path / "data").stat().st_mode) == 0o700
    assert (tmp_path / "data/.gitignore").read_text() == "*\n"


def test_directory_with_other_files_is_refused(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(AvddError, match="holds other files"):
        config.create_data_directory(tmp_path)


def test_uncommented_template_is_valid(tmp_path):
    config.create_data_directory(tmp_path)
    path = tmp_path / "settings.toml"
    lines = [line.removeprefix("# ") for line in path.read_text().splitlines()[1:]]
    path.write_text("\r\n".join(lines), "utf-8-sig")
    assert config.read_site_settings(tmp_path).smtp.port == 587


@pytest.mark.parametrize(
    ("text", "message"),
    [("worker = 2", "worker: Extra"), ("workers = 0", "workers"), ("[", "TOML")],
)
def test_invalid_setting_is_named(tmp_path, text, message):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(AvddError, match=f"settings.toml.*{message}"):
        config.read_site_settings(tmp_path)


@given(st.sampled_from([*config.SiteSettings.model_fields]), st.text('tru"e[]{}=1-.\n', max_size=8))
def test_any_setting_is_read_or_named(tmp_path, key, value):
    (tmp_path / "settings.toml").write_text(f"{key} = {value}")
    try:
        assert config.read_site_settings(tmp_path).model_fields_set == {key}
    except AvddError as error:
        assert "settings.toml" in str(error)
