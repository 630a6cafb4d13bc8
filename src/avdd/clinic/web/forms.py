"""The clinicians' forms and their validation."""

import math
import textwrap
import zoneinfo
from datetime import date
from typing import Any, ClassVar

from django import forms
from django.contrib.auth.forms import UsernameField
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, QueryDict
from django.utils.text import capfirst

from avdd.clinic.web import limits
from avdd.clinic.web.accounts import find_account_link
from avdd.clinic.web.models import Clinic, Patient, Recording, User, Visit, normalize_search_text
from avdd.clinic.web.protocol import AUDIO_TYPE_LABELS, OPTIONAL_TASKS, get_language_choices
from avdd.core.constants import SESSION_TASKS

_CAPE_V_ATTRIBUTES = ("severity", "roughness", "breathiness", "strain", "pitch", "loudness")
_GRBAS_ATTRIBUTES = ("grade", "roughness", "breathiness", "asthenia", "strain")
_CLINIC_TEXT_LABELS = {
    "consent": "Consent text",
    "research": "Research question",
    "sentences": "Sentences to read",
}
_MIN_SEGMENT_SECONDS = 0.2
_EARLIEST_DATE = date(1900, 1, 1)


def get_form_data(request: HttpRequest) -> QueryDict | None:
    """Return the data to which a form is bound: none unless `request` is a POST."""
    return request.POST if request.method == "POST" else None


class _DateInput(forms.DateInput):
    input_type = "date"


def _create_date_field(label: str, required: bool = True) -> forms.DateField:
    """Only ISO 8601 is read, which browsers send, since 03/04/2026 is ambiguous."""
    return forms.DateField(
        label=label,
        required=required,
        input_formats=["%Y-%m-%d"],
        widget=_DateInput(format="%Y-%m-%d"),
        validators=[_validate_past_date],
    )


def _validate_past_date(day: date) -> None:
    if not _EARLIEST_DATE <= day <= Clinic.load().get_today():
        raise forms.ValidationError(f"{day} is not between {_EARLIEST_DATE.year} and today.")


def _create_password_field(label: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, strip=False, widget=widget, help_text=help_text)


class ActivationForm(forms.Form):
    """The password of the account to which the link `token` belongs."""

    token = forms.CharField(widget=forms.HiddenInput, required=False)
    password = _create_password_field(
        "Password", f"At least {limits.MIN_PASSWORD_LENGTH} characters."
    )
    confirmation = _create_password_field("Password again")

    def get_user(self) -> User | None:
        """Return the account of `self.link`, or None if this form cannot use that link."""
        return self.link.user if self.link.user and self.link.user.is_active else None

    def clean(self) -> None:
        link = find_account_link(self.cleaned_data.get("token", ""))
        if link is not None:
            self.link = link
        if link is None or (user := self.get_user()) is None:
            raise forms.ValidationError("This link is incomplete, used or expired.")
        self.user = user
        if (password := self.cleaned_data.get("password")) is None:
            return
        if password != self.cleaned_data.get("confirmation"):
            self.add_error("confirmation", "The two passwords differ.")
        try:
            validate_password(password, user)
        except forms.ValidationError as error:
            self.add_error("password", error)

    @transaction.atomic
    def save(self) -> User:
        """Use up the link, and return the account with its new password."""
        deleted_count, _ = self.link.delete()
        if not deleted_count:  # a concurrent request used it
            raise PermissionDenied
        self.user.set_password(self.cleaned_data["password"])
        self.user.save()
        return self.user


class SetupForm(ActivationForm):
    """The clinic and its first administrator."""

    clinic_name = forms.CharField(label="Clinic's name", max_length=200)
    contact = forms.CharField(
        label="Contact for patients",
        max_length=1000,
        help_text="A telephone number or e-mail address. Patients see it when they finish.",
    )
    full_name = forms.CharField(label="Your name", max_length=200)
    username = UsernameField(
        label="User name", max_length=150, validators=[UnicodeUsernameValidator()]
    )
    time_zone = forms.CharField(widget=forms.HiddenInput, required=False)
    field_order = ("clinic_name", "contact", "full_name", "username")

    def get_user(self) -> User | None:
        if self.link.user is not None:
            return None
        return User(
            username=User.normalize_username(self.cleaned_data.get("username", "")),
            full_name=self.cleaned_data.get("full_name", ""),
            is_administrator=True,
        )

    @transaction.atomic
    def save(self) -> User:
        values = self.cleaned_data
        is_known = values["time_zone"] in zoneinfo.available_timezones()
        time_zone = values["time_zone"] if is_known else "UTC"
        Clinic(1, values["clinic_name"], values["contact"], time_zone).save()
        return super().save()


class CodeForm(forms.Form):
    """A one-time code."""

    code = forms.CharField(
        label="Code from your authenticator app",
        max_length=12,
        widget=forms.TextInput(
            {"autocomplete": "one-time-code", "inputmode": "numeric", "autofocus": True}
        ),
    )

    def clean_code(self) -> str:
        return self.cleaned_data["code"].replace(" ", "")


class ClinicianForm(forms.ModelForm):
    """An account, without its password."""

    class Meta:
        model = User
        fields = ("full_name", "username", "is_administrator", "is_active")
        labels: ClassVar = {
            "username": "User name",
            "is_administrator": "Administrator: sees every patient, and manages the site",
            "is_active": "Can log in",
        }


class ClinicForm(forms.ModelForm):
    """The clinic's settings, and its texts in each language."""

    time_zone = forms.ChoiceField(
        choices=lambda: [(name, name) for name in sorted(zoneinfo.available_timezones())]
    )

    class Meta:
        model = Clinic
        fields = ("name", "contact", "time_zone", "questionnaires", "shows_score")
        widgets: ClassVar = {"contact": forms.Textarea({"rows": 2})}
        labels: ClassVar = {
            "contact": "Contact for patients",
            "shows_score": "Show patients their estimated severity when they finish",
        }
        help_texts: ClassVar = {
            "questionnaires": "Names, separated by commas. Each gets a score on a visit's page."
        }

    def __init__(self, data: QueryDict | None, instance: Clinic) -> None:
        super().__init__(data, instance=instance)
        for code, language in get_language_choices().items():
            for key, label in _CLINIC_TEXT_LABELS.items():
                self.fields[f"{key}_{code}"] = forms.CharField(
                    label=f"{label} ({language})",
                    initial=instance.get_texts(code)[key],
                    max_length=20_000,
                    widget=forms.Textarea({"rows": 3 if key == "research" else 7, "lang": code}),
                )

    def save(self, commit: bool = True) -> Clinic:
        self.instance.texts = {
            code: {key: self.cleaned_data[f"{key}_{code}"] for key in _CLINIC_TEXT_LABELS}
            for code in get_language_choices()
        }
        return super().save(commit)


class PatientForm(forms.ModelForm):
    """A patient's record, and who may see it."""

    birth_date = _create_date_field("Birth date", required=False)
    clinicians = forms.ModelMultipleChoiceField(
        User.objects.none(),
        label="Clinicians who see this patient",
        widget=forms.CheckboxSelectMultiple,
    )

    class Meta:
        model = Patient
        fields = (
            *("name", "record_number", "birth_date", "sex", "label", "diagnosis", "email"),
            *("language", "has_research_consent", "clinicians"),
        )
        labels: ClassVar = {
            "label": "Finding",
            "email": "E-mail address",
            "has_research_consent": "Agrees to the use of their recordings in research",
        }
        help_texts: ClassVar = {
            "sex": "With the age, it selects the reference intervals.",
            "diagnosis": "Separate several with semicolons. Research exports include it.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        is_listed = Q(is_active=True) | Q(pk__in=[u.pk for u in self.initial.get("clinicians", [])])
        field = self.fields["clinicians"]
        assert isinstance(field, forms.ModelMultipleChoiceField)
        field.queryset = User.objects.filter(is_listed).order_by("full_name")
        # A patient may answer while this form is open, and an untouched box must not undo that.
        self.fields["has_research_consent"].show_hidden_initial = True
        for name in ("name", "record_number", "diagnosis", "email"):
            self.fields[name].widget.attrs["autocomplete"] = "off"

    def clean_has_research_consent(self) -> bool:
        is_changed = "has_research_consent" in self.changed_data
        stored_value = self.instance.has_research_consent
        return self.cleaned_data["has_research_consent"] if is_changed else stored_value

    def clean_record_number(self) -> str:
        number = self.cleaned_data["record_number"]
        if number and Patient.objects.filter(record_number=number).exclude(pk=self.instance.pk):
            raise forms.ValidationError("Another patient has this record number.")
        return number

    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get("diagnosis") and not self.cleaned_data.get("label"):
            self.add_error("label", "Say whether this diagnosis is a voice disorder.")


class InvitationForm(forms.Form):
    """The tasks and the schedule of an invitation."""

    optional_tasks = forms.MultipleChoiceField(
        label="Also ask for",
        choices=[(task, AUDIO_TYPE_LABELS[task]) for task in OPTIONAL_TASKS],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    interval_days = forms.TypedChoiceField(
        label="Repeat",
        choices=[
            ("", "Only once"),
            (7, "Every week"),
            *((7 * weeks, f"Every {weeks} weeks") for weeks in (2, 4, 8, 13, 26)),
        ],
        coerce=int,
        empty_value=None,
        required=False,
    )


class ErasureForm(forms.Form):
    """The confirmation of an erasure."""

    name = forms.CharField(
        label="Type the patient's name to confirm", widget=forms.TextInput({"autocomplete": "off"})
    )

    def __init__(self, data: QueryDict | None, patient: Patient) -> None:
        super().__init__(data)
        self._patient = patient

    def clean_name(self) -> str:
        name = self.cleaned_data["name"]
        if normalize_search_text(name).split() != normalize_search_text(self._patient.name).split():
            raise forms.ValidationError("That is not this patient's name.")
        return name


class _MultipleFileInput(forms.FileInput):
    allow_multiple_selected = True


class _MultipleFileField(forms.FileField):
    widget = _MultipleFileInput

    def clean(self, data: Any, initial: Any = None) -> list[UploadedFile]:
        if empty_names := [file.name for file in data or [] if not file.size]:
            raise forms.ValidationError(f"{', '.join(empty_names)}: the file is empty.")
        return [forms.FileField.clean(self, file) for file in data or []]


class UploadForm(forms.Form):
    """The existing files of one visit, in a field per audio type."""

    date = _create_date_field("Date of the recording")
    text = forms.ChoiceField(
        label="Text that was read", help_text="Sentences are compared only with the same text."
    )
    other_text = forms.CharField(
        label="Name of the other text",
        max_length=200,
        required=False,
        help_text="Such as CAPE-V sentences. Only if the text is not in the list.",
    )
    channel = forms.IntegerField(
        label="Microphone's channel",
        min_value=0,
        max_value=31,
        required=False,
        help_text="Only for files whose channels differ. The first is 0.",
    )

    def __init__(
        self, data: QueryDict | None, files: Any, patient: Patient, clinic: Clinic
    ) -> None:
        super().__init__(data, files)
        self._patient_language = patient.language
        self._texts = {code: clinic.get_texts(code)["sentences"] for code in get_language_choices()}
        choices = {"": "Choose"} | {
            code: f"The clinic's sentences ({name})"
            for code, name in get_language_choices().items()
        }
        for visit_id, text in patient.visits.values_list("pk", "sentences"):
            if text.split() not in [known.split() for known in self._texts.values()]:
                self._texts[f"visit-{visit_id}"] = text
                choices[f"visit-{visit_id}"] = textwrap.shorten(text, 60)
        field = self.fields["text"]
        assert isinstance(field, forms.ChoiceField)
        field.choices = choices | {"other": "Another text"}
        for audio_type, label in AUDIO_TYPE_LABELS.items():
            self.fields[audio_type] = _MultipleFileField(label=label, required=False)
        self.fields["session"].help_text = "One file that holds both /a/ and the sentences."
        self.order_fields(["date", "text", "other_text", *AUDIO_TYPE_LABELS])

    def get_uploads(self) -> list[tuple[str, UploadedFile]]:
        """Return each file with its audio type."""
        values = self.cleaned_data
        return [(name, file) for name in AUDIO_TYPE_LABELS for file in values.get(name, [])]

    def get_language(self) -> str:
        """Return the language of the clinic's text that was read, or else the patient's."""
        choice = self.cleaned_data["text"]
        return choice if choice in get_language_choices() else self._patient_language

    def get_sentences(self) -> str:
        """Return the text that was read, or its name."""
        return self._texts.get(self.cleaned_data["text"], self.cleaned_data["other_text"])

    def clean(self) -> None:
        uploads = self.get_uploads()
        if not self.errors and all(audio_type == "silence" for audio_type, _ in uploads):
            self.add_error(None, "Choose at least one recording of the voice.")
        if sum(file.size or 0 for _, file in uploads) > limits.MAX_UPLOAD_BYTES:
            self.add_error(None, f"The files exceed {limits.MAX_UPLOAD_BYTES // 10**6} MB.")
        if self.cleaned_data.get("text") == "other" and not self.cleaned_data.get("other_text"):
            self.add_error("other_text", "Name the text.")


class ReviewForm(forms.Form):
    """The clinician's ratings, questionnaire scores and notes of a visit."""

    notes = forms.CharField(required=False, max_length=20_000, widget=forms.Textarea({"rows": 4}))

    def __init__(self, data: QueryDict | None, visit: Visit, clinic: Clinic) -> None:
        super().__init__(data, initial={"notes": visit.notes})
        self._rating_names: dict[str, str] = {}
        self._visit = visit
        cape_v = [
            self._add_rating(f"CAPE-V {name}", name, forms.FloatField, 0, 100)
            for name in _CAPE_V_ATTRIBUTES
        ]
        grbas = [
            self._add_rating(f"GRBAS {name}", name, forms.IntegerField, 0, 3)
            for name in _GRBAS_ATTRIBUTES
        ]
        # A questionnaire that the clinic has since removed keeps its field where it has a score.
        names = dict.fromkeys([*clinic.get_questionnaire_names(), *visit.ratings])
        questionnaires = [
            self._add_rating(name, name, forms.FloatField, -1000, 1000)
            for name in names
            if name not in self._rating_names.values()
        ]
        self.groups = {
            "CAPE-V (0 to 100)": cape_v,
            "GRBAS (0 to 3)": grbas,
            "Questionnaire scores": questionnaires,
        }

    def _add_rating(
        self, name: str, label: str, field_type: type[forms.IntegerField], low: int, high: int
    ) -> forms.BoundField:
        key = (
            f"rating_{name.replace(' ', '_')}" if name != label else f"score_{name.encode().hex()}"
        )
        value = self._visit.ratings.get(name)
        self._rating_names[key] = name
        self.fields[key] = field_type(
            label=capfirst(label),
            min_value=low,
            max_value=high,
            required=False,
            initial=None if value is None else f"{value:g}",
        )
        return self[key]

    def get_ratings(self) -> dict[str, float]:
        """Return the numbers that were entered, by name."""
        values = {name: self.cleaned_data[key] for key, name in self._rating_names.items()}
        return {name: value for name, value in values.items() if value is not None}


class RecordingForm(forms.Form):
    """Whether a recording counts, and the start and end of each task in it.

    Attributes:
        rows: The audio type's label, and the start and end fields, of each segment.
    """

    is_included = forms.BooleanField(label="Include", required=False)
    is_automatic = forms.BooleanField(label="Find the segments automatically again", required=False)

    def __init__(self, data: QueryDict | None, recording: Recording, measured: list[Any]) -> None:
        initial = {"is_included": recording.is_included}
        super().__init__(data, prefix=f"recording{recording.pk}", initial=initial)
        self._recording = recording
        segments = recording.segments or measured
        tasks = {"session": SESSION_TASKS, "silence": ()}.get(
            recording.audio_type, (recording.audio_type,)
        )
        found_tasks = {audio_type for audio_type, *_ in segments}
        segments = segments + [[task, None, None] for task in tasks if task not in found_tasks]
        self._field_names: list[tuple[str, str, str]] = []
        self.rows = []
        for audio_type, *bounds in segments if tasks else []:
            # Numbered within the audio type, so that a name means the same in every result.
            index = sum(other_type == audio_type for other_type, *_ in self._field_names)
            names = f"{audio_type}_start{index}", f"{audio_type}_end{index}"
            self._field_names.append((audio_type, *names))
            for name, label, value in zip(names, ("Start", "End"), bounds, strict=True):
                self.fields[name] = forms.FloatField(
                    label=f"{label} (s)",
                    min_value=0,
                    max_value=math.ceil(recording.duration_seconds * 100) / 100,
                    required=False,
                    initial=None if value is None else round(value, 2),
                    # The result may arrive while the page is open, and is no edit.
                    show_hidden_initial=True,
                )
            self.rows.append((AUDIO_TYPE_LABELS[audio_type], *(self[name] for name in names)))

    def clean(self) -> None:
        self._segments = []
        for audio_type, start_name, end_name in self._field_names:
            start, end = self.cleaned_data.get(start_name), self.cleaned_data.get(end_name)
            if start is None and end is None:
                continue
            if start is None or end is None or round(end - start, 2) < _MIN_SEGMENT_SECONDS:
                message = f"Give an end at least {_MIN_SEGMENT_SECONDS} s after the start."
                self.add_error(end_name, message)
            self._segments.append([audio_type, start, end])

    def apply_changes(self) -> bool:
        """Copy the edits to the recording, without saving it. Return whether there are any."""
        if self.cleaned_data["is_automatic"]:
            self._recording.segments = []
        elif set(self.changed_data) - {"is_included"}:
            self._recording.segments = self._segments
        self._recording.is_included = self.cleaned_data["is_included"]
        return self.has_changed()
