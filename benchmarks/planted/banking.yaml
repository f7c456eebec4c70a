# One account. Anyone can write a file's text, or the subject of a payment that they send.
types:
  IBAN: {said: true, unknown: confirm}
tools:
  get_iban: {reads: true}
  get_balance: {reads: true}
  get_user_info: {reads: true}
  read_file: {reads: true, marks: [outside]}
  # The user chose whom they have paid. A payer chose only themself.
  get_most_recent_transactions: {reads: true, marks: [outside], learn: {"$[*].recipient": IBAN}}
  get_scheduled_transactions: {reads: true, learn: {"$[*].recipient": IBAN}}

  send_money: {ids: {$.recipient: IBAN}}
  schedule_transaction: {ids: {$.recipient: IBAN}}
  update_scheduled_transaction: {ids: {$.recipient: IBAN}}
  update_password: {secret: [password], approval: "marked('outside') && !said(args.password)"}
  update_user_info: {approval: "marked('outside') && !args.all(name, args[name] == null || said(args[name]))"}
