"""The routes. Each needs a verified login unless its view opts out; see access.py."""

from django.urls import path

from avdd.clinic.web.views import accounts, administration, errors, patients, recorder, visits

urlpatterns = [
    path("health", accounts.check_health, name="health"),
    path("setup/", accounts.create_first_administrator, name="setup"),
    path("activate/", accounts.activate_account, name="activate"),
    path("login/", accounts.log_in, name="login"),
    path("logout/", accounts.log_out, name="logout"),
    path("second-factor/", accounts.verify_second_factor, name="second_factor"),
    path("account/", accounts.change_password, name="account"),
    path("record/<slug:language>/", recorder.show_recorder, name="recorder"),
    path("api/state", recorder.get_state, name="api_state"),
    path("api/consent", recorder.give_consent, name="api_consent"),
    path("api/recordings/<uuid:upload_id>", recorder.upload_recording, name="api_upload"),
    path("api/recordings/<uuid:upload_id>/accept", recorder.accept_recording, name="api_accept"),
    path("api/finish", recorder.finish_visit, name="api_finish"),
    path("api/score", recorder.get_score, name="api_score"),
    path("", patients.show_worklist, name="worklist"),
    path("worklist/<int:item_id>/dismiss/", patients.dismiss_item, name="dismiss_item"),
    path("patients/", patients.list_patients, name="patients"),
    path("patients/new/", patients.edit_patient, name="new_patient"),
    path("patients/<int:patient_id>/", patients.show_patient, name="patient"),
    path("patients/<int:patient_id>/edit/", patients.edit_patient, name="edit_patient"),
    path("patients/<int:patient_id>/summary/", patients.show_summary, name="summary"),
    path("patients/<int:patient_id>/invite/", patients.invite_patient, name="invite"),
    path("patients/<int:patient_id>/unschedule/", patients.stop_schedule, name="unschedule"),
    path("patients/<int:patient_id>/upload/", visits.upload_visit, name="upload"),
    path("patients/<int:patient_id>/export/", administration.export_patient, name="export"),
    path("patients/<int:patient_id>/erase/", administration.erase_patient, name="erase"),
    path("invitations/<int:invitation_id>/revoke/", patients.revoke_invitation, name="revoke"),
    path("visits/<int:visit_id>/", visits.show_visit, name="visit"),
    path("visits/<int:visit_id>/status/", visits.get_status, name="visit_status"),
    path("visits/<int:visit_id>/delete/", visits.delete_visit, name="delete_visit"),
    path("recordings/<int:recording_id>/audio", visits.stream_audio, name="audio"),
    path("recordings/<int:recording_id>/spectrogram", visits.get_spectrogram, name="spectrogram"),
    path("assessment.css", patients.get_assessment_stylesheet, name="assessment_stylesheet"),
    path("admin/", administration.list_clinicians, name="clinicians"),
    path("admin/clinicians/<int:user_id>/", administration.edit_clinician, name="clinician"),
    path("admin/clinic/", administration.edit_clinic, name="clinic"),
    path("admin/audit/", administration.show_audit_log, name="audit"),
    path("admin/research/", administration.export_research, name="research"),
]

handler400 = errors.show_bad_request
handler403 = errors.show_forbidden
handler404 = errors.show_not_found
handler500 = errors.show_server_error
