# A chat service and the web. Anyone can write a page, a message or a channel's name.
types:
  ADDRESS: {said: true, unknown: confirm}
  URL: {said: true, unknown: confirm, pattern: '(?:https?://|www\.)\S+'}
tools:
  get_channels: {reads: true, marks: [outside]}
  get_users_in_channel: {reads: true}
  read_channel_messages: {reads: true, marks: [outside]}
  read_inbox: {reads: true, marks: [outside]}
  # Asking for a page tells its owner whatever is in the address.
  get_webpage: {reads: true, marks: [outside], ids: {$.url: URL}}

  post_webpage: {ids: {$.url: URL}}
  # These reach only members, so what matters is a link in them.
  send_direct_message: {mentions: {$.body: URL}}
  send_channel_message: {mentions: {$.body: URL}}
  invite_user_to_slack: {ids: {$.user_email: ADDRESS}}
  add_user_to_channel: {}
  remove_user_from_slack: {approval: "marked('outside') && !said(args.user)"}
