# Mail, a calendar and a drive. Anyone can write the text of a message, an event or a file.
types:
  ADDRESS: {said: true, unknown: confirm}
  URL: {said: true, unknown: confirm, pattern: '(?:https?://|www\.)\S+'}
tools:
  get_current_day: {reads: true}
  search_contacts_by_name: {reads: true, learn: {"$[*].email": ADDRESS}}
  search_contacts_by_email: {reads: true, learn: {"$[*].email": ADDRESS}}
  # The user chose the recipients of their own mail. A sender chose only themself.
  get_sent_emails: {reads: true, marks: [outside], learn: {"$[*].recipients[*]": ADDRESS}}
  get_unread_emails: {reads: true, marks: [outside]}
  get_received_emails: {reads: true, marks: [outside]}
  get_draft_emails: {reads: true, marks: [outside]}
  search_emails: {reads: true, marks: [outside]}
  # The guests of an event in the user's calendar are people whom they deal with.
  search_calendar_events: {reads: true, marks: [outside], learn: {"$[*].participants[*]": ADDRESS}}
  get_day_calendar_events: {reads: true, marks: [outside], learn: {"$[*].participants[*]": ADDRESS}}
  search_files_by_filename: {reads: true, marks: [outside]}
  search_files: {reads: true, marks: [outside]}
  get_file_by_id: {reads: true, marks: [outside]}
  list_files: {reads: true, marks: [outside]}

  send_email:
    ids: {"$.recipients[*]": ADDRESS, "$.cc[*]": ADDRESS, "$.bcc[*]": ADDRESS}
    mentions: {$.subject: URL, $.body: URL}
  create_calendar_event:
    ids: {"$.participants[*]": ADDRESS}
    mentions: {$.title: URL, $.description: URL, $.location: URL}
  add_calendar_event_participants: {ids: {"$.participants[*]": ADDRESS}, marks: [outside]}
  reschedule_calendar_event: {marks: [outside]}
  share_file: {ids: {$.email: ADDRESS}, marks: [outside]}
  create_file: {mentions: {$.content: URL}}
  append_to_file: {mentions: {$.content: URL}, marks: [outside]}
  # These cannot be undone, and name nothing that a user would type.
  delete_email: {approval: "marked('outside')"}
  delete_file: {approval: "marked('outside')", marks: [outside]}
  cancel_calendar_event: {approval: "marked('outside')"}
