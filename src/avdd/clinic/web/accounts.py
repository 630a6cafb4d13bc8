"""One-time links that create the first administrator, or reset an account."""

from axes.utils import reset as reset_lockout
from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django_otp.plugins.otp_totp.models import TOTPDevice

from avdd.clinic.web import limits
from avdd.clinic.web.models import AccountLink, User, create_token, hash_token


@transaction.atomic
def create_account_link(user: User | None) -> str:
    """Return a link that sets the password of `user`; with None, that creates an administrator."""
    token = create_token()
    AccountLink.objects.filter(user=user).delete()
    expires_at = timezone.now() + limits.ACCOUNT_LINK_LIFETIME
    AccountLink.objects.create(token_hash=hash_token(token), user=user, expires_at=expires_at)
    return f"{settings.BASE_URL}{reverse('activate' if user else 'setup')}#{token}"


def find_account_link(token: str) -> AccountLink | None:
    """Return the link of `token`, unless it is used or expired."""
    links = AccountLink.objects.filter(token_hash=hash_token(token), expires_at__gt=timezone.now())
    return links.first()


@transaction.atomic
def reset_account(user: User) -> str:
    """End the sessions, password, second factor and lockout of `user`, and return a new link."""
    user.set_unusable_password()
    user.save()
    TOTPDevice.objects.filter(user=user).delete()
    reset_lockout(username=user.username)
    return create_account_link(user)
