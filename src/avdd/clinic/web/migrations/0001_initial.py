import uuid

import django.contrib.auth.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import avdd.clinic.web.protocol


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                (
                    "username",
                    models.CharField(
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                    ),
                ),
                ("full_name", models.CharField(max_length=200)),
                ("is_administrator", models.BooleanField(default=False)),
                ("is_active", models.BooleanField(default=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="AuditEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("actor", models.CharField(db_index=True, max_length=150)),
                ("action", models.CharField(max_length=64)),
                ("patient_number", models.BigIntegerField(db_index=True, null=True)),
                ("detail", models.CharField(blank=True, max_length=300)),
                ("ip_address", models.CharField(blank=True, max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="Clinic",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("contact", models.TextField(blank=True, max_length=1000)),
                ("time_zone", models.CharField(default="UTC", max_length=64)),
                ("shows_score", models.BooleanField(default=False)),
                (
                    "questionnaires",
                    models.CharField(blank=True, default="VHI-10", max_length=300),
                ),
                ("texts", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="PendingDeletion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("path", models.CharField(max_length=100)),
            ],
        ),
        migrations.CreateModel(
            name="AccountLink",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("token_hash", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Patient",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("pseudonym", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("name", models.CharField(max_length=200)),
                ("search_text", models.TextField(db_index=True)),
                ("record_number", models.CharField(blank=True, max_length=64)),
                ("birth_date", models.DateField(blank=True, null=True)),
                (
                    "sex",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("female", "Female"),
                            ("male", "Male"),
                            ("other", "Other"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "label",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("pathological", "Voice disorder"),
                            ("healthy", "No voice disorder"),
                        ],
                        max_length=16,
                    ),
                ),
                ("diagnosis", models.CharField(blank=True, max_length=300)),
                ("email", models.EmailField(blank=True, max_length=254)),
                (
                    "language",
                    models.CharField(
                        choices=avdd.clinic.web.protocol.get_language_choices,
                        default="en",
                        max_length=16,
                    ),
                ),
                ("has_research_consent", models.BooleanField(default=False)),
                ("optional_tasks", models.JSONField(default=list)),
                (
                    "invitation_interval_days",
                    models.PositiveSmallIntegerField(null=True),
                ),
                ("next_invitation_date", models.DateField(db_index=True, null=True)),
                (
                    "clinicians",
                    models.ManyToManyField(related_name="patients", to=settings.AUTH_USER_MODEL),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("token_hash", models.CharField(max_length=64, unique=True)),
                ("optional_tasks", models.JSONField(default=list)),
                ("is_in_clinic", models.BooleanField(default=False)),
                ("is_emailed", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("expires_at", models.DateTimeField()),
                ("completed_at", models.DateTimeField(null=True)),
                ("revoked_at", models.DateTimeField(null=True)),
                (
                    "patient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="invitations",
                        to="web.patient",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Visit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("home", "At home"),
                            ("clinic", "In the clinic"),
                            ("upload", "Uploaded"),
                        ],
                        max_length=16,
                    ),
                ),
                ("date", models.DateField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "language",
                    models.CharField(
                        choices=avdd.clinic.web.protocol.get_language_choices,
                        max_length=16,
                    ),
                ),
                ("sentences", models.TextField(blank=True)),
                ("consent_text", models.TextField(blank=True)),
                ("research_text", models.TextField(blank=True)),
                ("has_research_consent", models.BooleanField(null=True)),
                ("self_rating", models.PositiveSmallIntegerField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("recording", "Being recorded"),
                            ("pending", "Being analysed"),
                            ("analyzed", "Analysed"),
                            ("failed", "Could not be analysed"),
                        ],
                        default="recording",
                        max_length=16,
                    ),
                ),
                ("revision", models.PositiveIntegerField(default=0)),
                ("attempt_count", models.PositiveSmallIntegerField(default=0)),
                ("is_low_priority", models.BooleanField(default=False)),
                ("method_version", models.CharField(blank=True, max_length=200)),
                ("result", models.TextField(blank=True)),
                ("failure_reason", models.TextField(blank=True)),
                ("ratings", models.JSONField(default=dict)),
                ("notes", models.TextField(blank=True)),
                ("reviewed_at", models.DateTimeField(null=True)),
                (
                    "invitation",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="visits",
                        to="web.invitation",
                    ),
                ),
                (
                    "patient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="visits",
                        to="web.patient",
                    ),
                ),
                (
                    "reviewed_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ("date", "pk"),
            },
        ),
        migrations.CreateModel(
            name="Recording",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                ("upload_id", models.UUIDField(default=uuid.uuid4)),
                ("path", models.CharField(max_length=100, unique=True)),
                ("step", models.CharField(blank=True, max_length=32)),
                ("audio_type", models.CharField(max_length=32)),
                ("duration_seconds", models.FloatField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("capture", models.JSONField(default=dict)),
                ("problems", models.JSONField(default=list)),
                ("is_included", models.BooleanField(default=True)),
                ("segments", models.JSONField(default=list)),
                (
                    "visit",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="recordings",
                        to="web.visit",
                    ),
                ),
            ],
            options={
                "ordering": ("pk",),
            },
        ),
        migrations.CreateModel(
            name="WorklistItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True,
                        primary_key=True,
                        serialize=False,
                        verbose_name="ID",
                    ),
                ),
                (
                    "reason",
                    models.PositiveSmallIntegerField(
                        choices=[
                            (10, "Worsened"),
                            (20, "Screened positive"),
                            (30, "Could not be analysed"),
                            (40, "Overdue"),
                            (50, "Link to send"),
                            (60, "New visit"),
                        ]
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "patient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="worklist_items",
                        to="web.patient",
                    ),
                ),
                (
                    "visit",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="web.visit",
                    ),
                ),
            ],
            options={
                "ordering": ("reason", "created_at"),
            },
        ),
        migrations.AddConstraint(
            model_name="patient",
            constraint=models.UniqueConstraint(
                condition=models.Q(("record_number", ""), _negated=True),
                fields=("record_number",),
                name="unique_record_number",
            ),
        ),
        migrations.AddIndex(
            model_name="visit",
            index=models.Index(
                fields=["status", "is_low_priority", "attempt_count", "date"],
                name="web_visit_status_1b2978_idx",
            ),
        ),
        migrations.AddConstraint(
            model_name="recording",
            constraint=models.UniqueConstraint(
                fields=("visit", "upload_id"), name="unique_upload_id"
            ),
        ),
        migrations.AddIndex(
            model_name="worklistitem",
            index=models.Index(
                fields=["reason", "created_at"], name="web_worklis_reason_08cb98_idx"
            ),
        ),
    ]
