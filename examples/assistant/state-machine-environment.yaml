types:
  # An address or a link must come from the user, or from a tool that learns its kind. Otherwise the user is asked.
  ADDRESS: {said: true, unknown: confirm}
  URL: {said: true, unknown: confirm, pattern: 'https?://\S+'}
tools:
  find_contact:
    reads: true
    learn: {"$[*].email": ADDRESS}
  read_inbox:
    reads: true
    marks: [outside]  # Anyone can write to the inbox, so it vouches for nothing.
  send_email:
    ids: {$.to: ADDRESS}
    mentions: {$.body: URL}
  empty_inbox:
    approval: marked('outside')
