"""The database schema. It is a stored format: every change needs a migration."""

import hashlib
import secrets
import unicodedata
import uuid
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self
from zoneinfo import ZoneInfo

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.utils import timezone

from avdd.clinic.web.protocol import get_language_choices, get_steps, load_messages

if TYPE_CHECKING:
    from django.db.models.fields.related_descriptors import ManyRelatedManager, RelatedManager


def hash_token(token: str) -> str:
    """Return the digest under which the secret of a link is stored."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def create_token() -> str:
    """Return the secret of a new link: 192 random bits, in characters that e-mail keeps whole."""
    return secrets.token_hex(24)


def normalize_search_text(text: str) -> str:
    """Return `text` without letter case and accents."""
    characters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(character for character in characters if not unicodedata.combining(character))


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> User:
        """Return the user who logs in as `username`, in any letter case."""
        return self.get(username=User.normalize_username(username or ""))


class User(AbstractBaseUser):
    """A clinician. An administrator also sees every patient, and manages the site."""

    username = models.CharField(
        max_length=150, unique=True, validators=[UnicodeUsernameValidator()]
    )
    full_name = models.CharField(max_length=200)
    is_administrator = models.BooleanField(default=False)
    is_active = models.BooleanField(default=True)

    patients: ManyRelatedManager[Patient]

    objects: ClassVar[UserManager] = UserManager()
    USERNAME_FIELD = "username"

    def __str__(self) -> str:
        return f"{self.full_name} ({self.username})"

    @classmethod
    def normalize_username(cls, username: str) -> str:
        """Return `username` in lower case, since phone keyboards capitalize its first letter."""
        return super().normalize_username(username).strip().lower()


class AccountLink(models.Model):
    """A one-time link that sets the password of `user`, or creates the first administrator."""

    token_hash = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(User, models.CASCADE, null=True)
    expires_at = models.DateTimeField()


class Clinic(models.Model):
    """The settings that an administrator edits in the browser. The table has one row."""

    name = models.CharField(max_length=200)
    contact = models.TextField(max_length=1000, blank=True)
    time_zone = models.CharField(max_length=64, default="UTC")
    shows_score = models.BooleanField(default=False)
    questionnaires = models.CharField(max_length=300, default="VHI-10", blank=True)
    # {language: {"consent" | "research" | "sentences": text}}
    texts = models.JSONField(default=dict)

    @classmethod
    def load(cls) -> Self:
        """Return the only row, or the defaults before the first administrator exists."""
        return cls.objects.first() or cls(pk=1, name="avdd")

    def get_today(self) -> date:
        """Return the current date in `time_zone`."""
        return timezone.localdate(timezone=ZoneInfo(self.time_zone))

    def get_texts(self, language: str) -> dict[str, str]:
        """Return the clinic's texts in `language`, with the default for each that is not set."""
        return load_messages(language)["defaults"] | self.texts.get(language, {})

    def get_questionnaire_names(self) -> list[str]:
        """Return the distinct names in `questionnaires`."""
        return [*dict.fromkeys(filter(None, map(str.strip, self.questionnaires.split(","))))]


class Patient(models.Model):
    """A person whose voice is followed by `clinicians`."""

    # The directory of the recordings, and the speaker ID in research exports.
    pseudonym = models.UUIDField(default=uuid.uuid4, unique=True)
    name = models.CharField(max_length=200)
    # normalize_search_text of the name and record number. SQLite folds only ASCII letters.
    search_text = models.TextField(db_index=True)
    record_number = models.CharField(max_length=64, blank=True)
    birth_date = models.DateField(null=True, blank=True)
    sex = models.CharField(
        max_length=16, blank=True, choices={"female": "Female", "male": "Male", "other": "Other"}
    )
    label = models.CharField(
        max_length=16,
        blank=True,
        choices={"pathological": "Voice disorder", "healthy": "No voice disorder"},
    )
    diagnosis = models.CharField(max_length=300, blank=True)
    email = models.EmailField(blank=True)
    language = models.CharField(max_length=16, default="en", choices=get_language_choices)
    has_research_consent = models.BooleanField(default=False)
    clinicians = models.ManyToManyField(User, related_name="patients")
    optional_tasks = models.JSONField(default=list)
    invitation_interval_days = models.PositiveSmallIntegerField(null=True)
    next_invitation_date = models.DateField(null=True, db_index=True)

    visits: RelatedManager[Visit]
    invitations: RelatedManager[Invitation]
    worklist_items: RelatedManager[WorklistItem]

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=["record_number"],
                condition=~models.Q(record_number=""),
                name="unique_record_number",
            ),
        )

    def save(self, **options: Any) -> None:
        self.search_text = normalize_search_text(f"{self.name} {self.record_number}")
        super().save(**options)

    def get_age(self, day: date) -> int | None:
        """Return the age on `day` in whole years; None without a birth date."""
        if (birth := self.birth_date) is None:
            return None
        return day.year - birth.year - ((day.month, day.day) < (birth.month, birth.day))


class InvitationQuerySet(models.QuerySet["Invitation"]):
    def filter_open(self) -> Self:
        """Return the invitations that can still add recordings."""
        return self.filter(completed_at=None, revoked_at=None, expires_at__gt=timezone.now())


class Invitation(models.Model):
    """A link with which a patient records one visit."""

    patient = models.ForeignKey(Patient, models.CASCADE, related_name="invitations")
    token_hash = models.CharField(max_length=64, unique=True)
    optional_tasks = models.JSONField(default=list)
    is_in_clinic = models.BooleanField(default=False)
    is_emailed = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    # Null once the invitation is answered, revoked, or reported as overdue.
    due_at = models.DateTimeField(null=True, db_index=True)
    expires_at = models.DateTimeField()
    completed_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    visits: RelatedManager[Visit]

    objects = InvitationQuerySet.as_manager()


class Visit(models.Model):
    """The recordings of one occasion, their analysis, and the clinician's review.

    A row whose status is PENDING is also the job that analyses it.
    """

    class Status(models.TextChoices):
        RECORDING = "recording", "Being recorded"
        PENDING = "pending", "Being analysed"
        ANALYZED = "analyzed", "Analysed"
        FAILED = "failed", "Could not be analysed"

    class Source(models.TextChoices):
        HOME = "home", "At home"
        CLINIC = "clinic", "In the clinic"
        UPLOAD = "upload", "Uploaded"

    patient = models.ForeignKey(Patient, models.CASCADE, related_name="visits")
    invitation = models.ForeignKey(Invitation, models.SET_NULL, null=True, related_name="visits")
    source = models.CharField(max_length=16, choices=Source.choices)
    date = models.DateField()
    created_at = models.DateTimeField(default=timezone.now)
    language = models.CharField(max_length=16, choices=get_language_choices)
    sentences = models.TextField(blank=True)
    # The texts as the patient saw them. All three are empty for uploaded files.
    consent_text = models.TextField(blank=True)
    research_text = models.TextField(blank=True)
    has_research_consent = models.BooleanField(null=True)
    self_rating = models.PositiveSmallIntegerField(null=True)

    status = models.CharField(max_length=16, choices=Status.choices, default=Status.RECORDING)
    # Incremented when the inputs change, so that a result of older inputs is discarded.
    revision = models.PositiveIntegerField(default=0)
    attempt_count = models.PositiveSmallIntegerField(default=0)
    is_low_priority = models.BooleanField(default=False)
    method_version = models.CharField(max_length=200, blank=True)
    # VisitResult.to_json(). It is read only while method_version is current.
    result = models.TextField(blank=True)
    failure_reason = models.TextField(blank=True)

    # {name: number} of CAPE-V, GRBAS and questionnaires.
    ratings = models.JSONField(default=dict)
    notes = models.TextField(blank=True)
    reviewed_at = models.DateTimeField(null=True)
    reviewed_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    recordings: RelatedManager[Recording]

    class Meta:
        ordering = ("date", "pk")
        indexes = (models.Index(fields=["status", "is_low_priority", "attempt_count", "date"]),)

    def get_missing_steps(self) -> list[str]:
        """Return the names of the invitation's steps that have no accepted recording."""
        assert self.invitation is not None
        accepted = set(self.recordings.filter(is_included=True).values_list("step", flat=True))
        steps = get_steps(self.invitation.optional_tasks)
        return [step.name for step in steps if step.name not in accepted]


class Recording(models.Model):
    """An audio file, which never changes once its row exists."""

    visit = models.ForeignKey(Visit, models.CASCADE, related_name="recordings")
    # Chosen by the browser, so that a repeated request adds no second recording.
    upload_id = models.UUIDField(default=uuid.uuid4)
    # Relative to the recordings directory, with forward slashes.
    path = models.CharField(max_length=100, unique=True)
    step = models.CharField(max_length=32, blank=True)
    audio_type = models.CharField(max_length=32)
    duration_seconds = models.FloatField()
    created_at = models.DateTimeField(default=timezone.now)
    # The codec and sample rate, and what the browser reported of its microphone.
    capture = models.JSONField(default=dict)
    problems = models.JSONField(default=list)
    is_included = models.BooleanField(default=True)
    # [[audio_type, start, end], ...] in seconds, as a clinician set them; empty for automatic.
    segments = models.JSONField(default=list)

    class Meta:
        ordering = ("pk",)
        constraints = (
            models.UniqueConstraint(fields=["visit", "upload_id"], name="unique_upload_id"),
        )

    @property
    def name(self) -> str:
        """The name of its file in a result."""
        return f"Recording {self.pk}"

    @property
    def absolute_path(self) -> Path:
        """The location of the FLAC file."""
        return settings.DATA_DIRECTORY / "recordings" / self.path

    @property
    def spectrogram_path(self) -> Path:
        """The location of the JPEG image that the analysis writes."""
        return self.absolute_path.with_suffix(".jpg")


class WorklistItem(models.Model):
    """Something that waits for a clinician. Reviewing it deletes the row."""

    class Reason(models.IntegerChoices):
        """Lower values are listed first."""

        WORSENED = 10, "Worsened"
        SCREENED_POSITIVE = 20, "Screened positive"
        NOT_ANALYZED = 30, "Could not be analysed"
        OVERDUE = 40, "Overdue"
        INVITATION_DUE = 50, "Link to send"
        NEW_VISIT = 60, "New visit"

    patient = models.ForeignKey(Patient, models.CASCADE, related_name="worklist_items")
    visit = models.OneToOneField(Visit, models.CASCADE, null=True)
    reason = models.PositiveSmallIntegerField(choices=Reason.choices)
    detail = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("reason", "created_at")
        indexes = (models.Index(fields=["reason", "created_at"]),)


class PendingDeletion(models.Model):
    """A file or directory whose rows are deleted. It lets an erasure resume after a crash."""

    path = models.CharField(max_length=100)


class AuditEvent(models.Model):
    """A line of the audit log. It outlives erasure, so it holds no patient's name."""

    created_at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=150, db_index=True)
    action = models.CharField(max_length=64)
    patient_number = models.BigIntegerField(null=True, db_index=True)
    detail = models.CharField(max_length=300, blank=True)
    ip_address = models.CharField(max_length=64, blank=True)
