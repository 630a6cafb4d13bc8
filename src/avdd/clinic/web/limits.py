"""The limits of the web application. docs/web.md states them."""

from datetime import timedelta

MAX_UPLOAD_BYTES = 100_000_000
MAX_RECORDER_BYTES = 50_000_000
MAX_RECORDER_SECONDS = 90
MAX_RECORDINGS_PER_VISIT = 60
MAX_UPLOADS_PER_MINUTE = 30  # per invitation
MIN_FREE_BYTES = 200_000_000  # reserved for the database
ATTEMPTS_BEFORE_OVERRIDE = 3

CHECK_TIMEOUT_SECONDS = 60
ANALYSIS_TIMEOUT_SECONDS = 900  # the first analysis also downloads the encoder
MAX_ANALYSIS_ATTEMPTS = 5

INVITATION_LIFETIME = timedelta(days=14)
INVITATION_DUE_PERIOD = timedelta(days=7)
IN_CLINIC_INVITATION_LIFETIME = timedelta(hours=2)
VISIT_RESUME_PERIOD = timedelta(hours=12)
ACCOUNT_LINK_LIFETIME = timedelta(hours=24)

SESSION_IDLE_TIMEOUT = timedelta(minutes=30)
SESSION_LIFETIME = timedelta(hours=12)
MAX_LOGIN_FAILURES = 5
MAX_ANONYMOUS_REQUESTS_PER_MINUTE = 30  # logins and refused links, per IP address
LOCKOUT_PERIOD = timedelta(minutes=15)
MIN_PASSWORD_LENGTH = 12
