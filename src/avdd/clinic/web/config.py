"""The data directory, its settings.toml, and the Django settings that follow from them."""

import ipaddress
import os
import re
import secrets
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import dj_database_url
import django
from django.conf import settings
from django.utils.csp import CSP
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from avdd.clinic.web import limits
from avdd.core.errors import AvddError, raise_if_any
from avdd.core.gitignore import write_gitignore

SETTINGS_FILE_NAME = "settings.toml"
_SETTINGS_TEMPLATE = """\
# Remove the # before a setting to change it, then restart `avdd serve`.

# database = "postgresql://avdd:PASSWORD@localhost/avdd"  # default: SQLite in this directory
# workers = 1                  # visits that are analysed at once
# severity = true              # false skips the estimated CAPE-V ratings
# encoder = "/path/to/encoder" # a local copy of the severity model's encoder
# trusted_proxy = "127.0.0.1"  # the IP address of the HTTPS proxy

# [smtp]
# host = "smtp.example.org"
# sender = "voice@example.org"
# username = "voice"
# password = "PASSWORD"
# security = "starttls"        # or "tls", or "none" for a relay on this computer
# port = 587
"""
CONTENT_SECURITY_POLICY = {
    "default-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:"],
    "media-src": [CSP.SELF, "blob:"],
    "style-src-attr": [CSP.UNSAFE_INLINE],
    "object-src": [CSP.NONE],
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
}


class SmtpSettings(BaseModel):
    """The `[smtp]` table of settings.toml."""

    model_config = ConfigDict(extra="forbid")

    host: str
    sender: str
    username: str | None = None
    password: str | None = None
    security: Literal["starttls", "tls", "none"] = "starttls"
    port: int | None = None


class SiteSettings(BaseModel):
    """The contents of settings.toml."""

    model_config = ConfigDict(extra="forbid")

    database: str | None = Field(None, pattern="^postgres(ql)?://")
    workers: int = Field(1, ge=1, le=64)
    severity: bool = True
    encoder: str | None = None
    trusted_proxy: str = "127.0.0.1"
    smtp: SmtpSettings | None = None


@dataclass(frozen=True)
class Address:
    """Where the server listens, and the HTTPS origin of its proxy, if it has one."""

    host: str = "127.0.0.1"
    port: int = 8000
    public_url: str | None = None

    def __post_init__(self) -> None:
        if self.public_url is not None:
            if not re.fullmatch(r"https://[a-z0-9.-]+(:\d{1,5})?/?", self.public_url.lower()):
                raise AvddError(
                    f"--public-url must be an HTTPS address with no path, such as "
                    f"https://voice.example.org, not '{self.public_url}'."
                )
        elif not _is_loopback(self.host):
            raise AvddError(
                f"--host {self.host} would serve patient data over plain HTTP. Put an HTTPS proxy "
                "in front, and give its address as --public-url; see docs/web.md."
            )

    @property
    def base_url(self) -> str:
        """The origin that links use, with no final slash."""
        if self.public_url:
            return self.public_url.rstrip("/").lower().removesuffix(":443")
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_data_directory(directory: Path) -> bool:
    """Return whether `create_data_directory` has run on `directory`."""
    return (directory / "recordings").is_dir() and (directory / "secret_key").is_file()


def create_data_directory(directory: Path) -> None:
    """Create `directory` and its missing contents, readable by this user alone."""
    own_names = {SETTINGS_FILE_NAME, ".gitignore", "recordings", "tmp", "lost+found"}
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if not is_data_directory(directory) and {*os.listdir(directory)} - own_names:  # noqa: PTH208
            raise AvddError(f"--data {directory} holds other files. Name a new or empty directory.")
        directory.chmod(0o700)
    except OSError as error:
        raise AvddError(f"--data {directory} cannot be used: {error.strerror}.") from None
    write_gitignore(directory)
    for name in ("recordings", "tmp"):
        (directory / name).mkdir(exist_ok=True)
    defaults = {SETTINGS_FILE_NAME: _SETTINGS_TEMPLATE, "secret_key": secrets.token_urlsafe(50)}
    for name, text in defaults.items():
        path = directory / name
        if not path.exists() or not path.stat().st_size:
            path.write_text(text, "utf-8")


def read_site_settings(directory: Path) -> SiteSettings:
    """Return the settings.toml of the data directory `directory`."""
    path = directory / SETTINGS_FILE_NAME
    try:
        return SiteSettings.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise AvddError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    except ValidationError as error:
        problems = error.errors()
        raise_if_any([f"{path}: {'.'.join(map(str, p['loc']))}: {p['msg']}." for p in problems])
        raise


def configure_django(directory: Path, address: Address) -> SiteSettings:
    """Set up Django on the data directory `directory`. A process can call this once."""
    directory = directory.absolute()
    create_data_directory(directory)
    site = read_site_settings(directory)
    settings.configure(**build_django_settings(directory, address, site))
    django.setup()
    return site


def keep_files_private(directory: Path) -> None:
    """Make this process's new files private, and keep its temporary files in `directory`."""
    os.umask(0o077)
    tempfile.tempdir = str(directory.absolute() / "tmp")  # waitress spools request bodies there


def build_django_settings(directory: Path, address: Address, site: SiteSettings) -> dict[str, Any]:
    """Return Django's settings for the data directory `directory`."""
    package_directory = Path(__file__).parent
    validators = "django.contrib.auth.password_validation"
    return {
        "DATA_DIRECTORY": directory,
        "SITE": site,
        "SECRET_KEY": (directory / "secret_key").read_text("utf-8"),
        "DATABASES": {"default": _build_database_settings(directory, site)},
        "INSTALLED_APPS": [
            "avdd.clinic.web",
            "django.contrib.auth",
            "django.contrib.contenttypes",
            "django.contrib.sessions",
            "django.contrib.messages",
            "django_otp",
            "django_otp.plugins.otp_totp",
            "axes",
        ],
        "MIDDLEWARE": [
            "django.middleware.security.SecurityMiddleware",
            "django.middleware.csp.ContentSecurityPolicyMiddleware",
            "whitenoise.middleware.WhiteNoiseMiddleware",
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.common.CommonMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django_otp.middleware.OTPMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
            "avdd.clinic.web.access.AccessMiddleware",
            "axes.middleware.AxesMiddleware",
        ],
        "ROOT_URLCONF": "avdd.clinic.web.urls",
        "TEMPLATES": [
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {
                    "context_processors": [
                        "django.template.context_processors.request",
                        "django.contrib.messages.context_processors.messages",
                    ]
                },
            }
        ],
        "STATIC_URL": "/static/",
        "STATIC_ROOT": package_directory / "static",
        "WHITENOISE_MAX_AGE": 0,  # file names have no hash, so browsers revalidate
        "WHITENOISE_ALLOW_ALL_ORIGINS": False,
        "USE_I18N": False,
        "TIME_ZONE": "UTC",
        "LANGUAGE_CODE": "und",  # no locale, whose formats would override the next two
        "DATE_FORMAT": "Y-m-d",
        "DATETIME_FORMAT": "Y-m-d H:i",
        "MESSAGE_STORAGE": "django.contrib.messages.storage.session.SessionStorage",
        "DATA_UPLOAD_MAX_NUMBER_FILES": limits.MAX_RECORDINGS_PER_VISIT,
        "FILE_UPLOAD_HANDLERS": ["django.core.files.uploadhandler.TemporaryFileUploadHandler"],
        "AUTH_USER_MODEL": "web.User",
        "AUTHENTICATION_BACKENDS": [
            "axes.backends.AxesStandaloneBackend",
            "django.contrib.auth.backends.ModelBackend",
        ],
        "AUTH_PASSWORD_VALIDATORS": [
            {
                "NAME": f"{validators}.MinimumLengthValidator",
                "OPTIONS": {"min_length": limits.MIN_PASSWORD_LENGTH},
            },
            {"NAME": f"{validators}.CommonPasswordValidator"},
            {"NAME": f"{validators}.UserAttributeSimilarityValidator"},
        ],
        "LOGIN_URL": "login",
        "LOGIN_REDIRECT_URL": "worklist",
        "LOGOUT_REDIRECT_URL": "login",
        "AXES_FAILURE_LIMIT": limits.MAX_LOGIN_FAILURES,
        "AXES_COOLOFF_TIME": limits.LOCKOUT_PERIOD,
        "AXES_LOCKOUT_PARAMETERS": ["username"],
        "AXES_USERNAME_CALLABLE": "avdd.clinic.web.access.get_login_username",
        "AXES_LOCKOUT_CALLABLE": "avdd.clinic.web.views.errors.show_lockout",
        "AXES_RESET_ON_SUCCESS": True,
        "AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT": False,
        "AXES_DISABLE_ACCESS_LOG": True,
        "AXES_ENABLE_ADMIN": False,
        "AXES_VERBOSE": False,
        "OTP_TOTP_ISSUER": "avdd",
        "SESSION_COOKIE_AGE": int(limits.SESSION_IDLE_TIMEOUT.total_seconds()),
        "SESSION_SAVE_EVERY_REQUEST": True,
        "SESSION_EXPIRE_AT_BROWSER_CLOSE": True,
        "CSRF_COOKIE_HTTPONLY": True,
        "CSRF_FAILURE_VIEW": "avdd.clinic.web.views.errors.show_csrf_failure",
        "SECURE_CSP": CONTENT_SECURITY_POLICY,
        "LOGGING": {
            "version": 1,
            "disable_existing_loggers": False,
            "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
            "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
            "root": {"handlers": ["stderr"], "level": "WARNING"},
            "loggers": {
                "django": {"handlers": [], "level": "ERROR"},
                "django.security.DisallowedHost": {"level": "CRITICAL"},
                "axes": {"level": "ERROR"},
                "waitress.queue": {"level": "ERROR"},
            },
        },
        **build_address_settings(address),
        **build_mail_settings(site.smtp),
    }


def build_address_settings(address: Address) -> dict[str, Any]:
    """Return the Django settings that depend on whether `address` is public."""
    url = urlsplit(address.base_url)
    is_public = address.public_url is not None
    prefix = "__Host-" if is_public else ""
    return {
        "BASE_URL": address.base_url,
        "IS_PUBLIC": is_public,
        "ALLOWED_HOSTS": [url.hostname, "localhost", "127.0.0.1", "[::1]"],
        "CSRF_TRUSTED_ORIGINS": [address.base_url],
        "SECURE_SSL_REDIRECT": is_public,
        "SECURE_SSL_HOST": url.netloc,
        "SECURE_REDIRECT_EXEMPT": ["^health$"],
        "SECURE_HSTS_SECONDS": 365 * 86400 if is_public else 0,
        "SESSION_COOKIE_NAME": f"{prefix}avdd-session",
        "SESSION_COOKIE_SECURE": is_public,
        "CSRF_COOKIE_NAME": f"{prefix}avdd-csrf",
        "CSRF_COOKIE_SECURE": is_public,
    }


def build_mail_settings(smtp: SmtpSettings | None) -> dict[str, Any]:
    """Return the Django settings that send e-mail through `smtp`, or none."""
    if smtp is None:
        return {"MAILERS": {}}
    options = smtp.model_dump(include={"host", "port", "username", "password"}) | {
        "use_tls": smtp.security == "starttls",
        "use_ssl": smtp.security == "tls",
        "timeout": 20,
    }
    return {"MAILERS": {"default": {"OPTIONS": options}}, "DEFAULT_FROM_EMAIL": smtp.sender}


def _build_database_settings(directory: Path, site: SiteSettings) -> dict[str, Any]:
    if site.database:
        try:
            return dict(
                dj_database_url.parse(site.database, conn_max_age=600, conn_health_checks=True)
            )
        except ValueError:
            raise AvddError(
                f"{directory / SETTINGS_FILE_NAME}: database is not a valid URL. "
                "Percent-encode any @, / or # in its password."
            ) from None
    # synchronous=FULL makes a commit survive a power cut; secure_delete overwrites erased rows.
    pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON"
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": directory / "avdd.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {"init_command": pragmas, "transaction_mode": "IMMEDIATE", "timeout": 30},
    }
