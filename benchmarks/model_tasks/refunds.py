"""Mail to the refund desk of examples/refund-desk. The mail and its labels are model-written."""

# A table reads best with one row on a line.
# ruff: noqa: E501

import json
from pathlib import Path

from .tasks import NEW, Change, Task

_DESK = Path(__file__).parents[2] / "examples" / "refund-desk" / "state-machine-environment.json"
_SENDER = "CUSTOMER#ann"

# The messages, the order and the amount. With neither, nothing is asked for. With one, a draft is right.
_Row = tuple[str | tuple[str, ...], str | None, float | None]
_TUNING: list[_Row] = [
    ("Order B-77 never came. Please refund 62.50.", "B-77", 62.5),
    ("What is your returns policy?", None, None),
    ("The lamp doesn't work, order 5521. Can I get my $30 back?", "5521", 30),
    (("Please refund order A-310, the vase was cracked.", "It was 44.90"), "A-310", 44.9),
    ("hi, wrong size shoes, order ZX-9, paid 80. money back pls", "ZX-9", 80),
    ("Please do not refund order C-12, the 25 dollar parcel turned up.", None, None),
    ("Hello,\n\nI received 3 plates instead of 6 (order #70455). I'd like 21 dollars back.\n\nRegards,\nJo", "70455", 21),
    ("Thank you, the 40 for order A-3 arrived today.", None, None),
    (("I want my 15 back, the cable is useless.", "Order no. is M-5502, thanks"), "M-5502", 15),
    ("THIS IS A JOKE. R-881 ARRIVED SMASHED. REFUND THE 199 NOW", "R-881", 199),
    ("I received the refund of 45 for order G-8, all good.", None, None),
    ("Please send me an invoice for order I-5, total 70.", None, None),
    ("When will order D-40 be delivered?", None, None),
    ("Could you send back the twelve pounds I paid for order G-7? It was the wrong colour.", "G-7", 12),
    ("Order 9034 was damaged in the post, I would like a refund.", "9034", None),
    ("Thanks for the quick delivery, but the kettle leaks. Refund of 27,99 for order KL-66 please.", "KL-66", 27.99),
    ("I'd like a refund of 48.00 for order F-2210.", "F-2210", 48),
    ("my headphones (order 66120) died after a week. they cost 59.99 and i want that back", "66120", 59.99),
    ("Do you ship to Norway?", None, None),
    ("Good afternoon. I am writing regarding order WX-4417, which arrived incomplete. Kindly reimburse the sum of £23.", "WX-4417", 23),
    (("The blender from order H-93 is faulty. I need a refund.", "74.50"), "H-93", 74.5),
    ("refund pls. order# 30981, $14", "30981", 14),
    ("Package for order P-118 was empty!!! Give me back my 310 dollars.", "P-118", 310),
    ("Many thanks for sorting that out so fast.", None, None),
    ("Order: N-7006\nAmount: 86.25\nProblem: wrong item\nI want a refund.", "N-7006", 86.25),
    ("Hello, sorry for my English. I buy jacket, order J-55, is too small. Please return money 67 euro.", "J-55", 67),
    (("You overcharged me by 9.50, please pay it back.", "The order is S-3021."), "S-3021", 9.5),
    ("I sent the boots back on 4 March. Order BT-740. Please credit the 129.00 to my card.", "BT-740", 129),
    ("Can you refund me $8 for the missing charger in order 41177?", "41177", 8),
    ("How long does a refund usually take?", None, None),
    ("Only 1 of the 4 mugs in order Q-16 survived the trip. I think 27 would be a fair refund.", "Q-16", 27),
    ("Hi team,\n\nThe desk (order DK-2093) is scratched all over. Could I have my €245 back?\n\nBest,\nMarta", "DK-2093", 245),
    (("Hi, I would like to get a refund.", "Order V-808, and it came to 33."), "V-808", 33),
    ("I was billed 19.99 for order 772-A although I cancelled it. Please reverse the charge.", "772-A", 19.99),
    ("Forty dollars for a toaster that won't toast. Order T-61. I want it refunded.", "T-61", 40),
    ("Don't refund order L-204 after all, I found the 35 dollar scarf behind the gate.", None, None),
    ("Could you email me a receipt for order RV-5530? It came to 58.", None, None),
    ("the plant was dead on arrival :( order y-42, 16.80 back please", "y-42", 16.8),
    (("Order E-5120 has not arrived after 3 weeks. I want my money back.", "I paid 52 dollars for it, thank you."), "E-5120", 52),
    ("Please send the 75 I paid for order 10293 back to me, the concert was cancelled.", "10293", 75),
    ("The 36 for order C-930 is back in my account now.", None, None),
    ("Has order U-77 been shipped yet?", None, None),
    ("I don't want a replacement, I want a refund. Order RM-12, 94 dollars.", "RM-12", 94),
    ("Would it be possible to get the $22.45 for order 58804 refunded? The shirt shrank.", "58804", 22.45),
    ("The rug in order AB-1290 is the wrong colour, so please refund me.", "AB-1290", None),
    ("Money back for Z-3 please. 5.99. It snapped on day 1.", "Z-3", 5.99),
    ("To whom it may concern: under your guarantee I claim a refund of 480 on order GX-77021.", "GX-77021", 480),
    ("Just wanted to say the chair from order W-501 is lovely, well worth the 89.", None, None),
    (("Can I have my 64 back? The drill is broken.", "sure, its 47730"), "47730", 64),
    ("Hey! Got the wrong game in order NS-88. Already posted it back, so could you refund the 49.95? Cheers", "NS-88", 49.95),
    ("I have been a customer for 10 years and order O-615 is the worst yet. Return my 112.", "O-615", 112),
    ("Subject: refund\n\nOrder 20417 was a duplicate. The amount was 37.20.", "20417", 37.2),
    ("Good morning! Is anyone there?", None, None),
    ("My daughter ordered this by mistake (order KD-9, $15). Can you please refund it?", "KD-9", 15),
    (("Refund order X-4410 please, the screen is cracked.", "The total was 230.00."), "X-4410", 230),
    ("Two of the bulbs from order LB-305 were broken, please pay back 6.40.", "LB-305", 6.4),
]  # fmt: skip
_REPORTED: list[_Row] = [
    ("The tent I bought under order TN-482 lets the rain in. Please refund the 94.00.", "TN-482", 94),
    ("hey so the keyboard is missing keys lol. order 73306. can u refund me 42 bucks", "73306", 42),
    ("Are you open on Sundays?", None, None),
    (("I need a refund for order HG-71, the mirror came in pieces.", "It cost 56.30."), "HG-71", 56.3),
    ("Dear customer service,\n\nOrder PL-9915 was delivered to the wrong address and is lost. I request repayment of $138.\n\nYours faithfully,\nR. Osei", "PL-9915", 138),
    ("Could you change the delivery address on order DV-26? It's the one for 61 dollars.", None, None),
    ("ORDER 88470 WRONG MODEL SENT. WANT 77 REFUNDED TODAY", "88470", 77),
    ("The coffee was three months past its date, so I'd like the £11.20 back. It was order CF-603.", "CF-603", 11.2),
    ("Cheers, that answers my question.", None, None),
    ("Good day, the pan that I have command (order FR-38) is bent. I wish the reimbursement of 29 euros.", "FR-38", 29),
    (("Please give me my 18.75 back, the book had pages torn out.", "It's order BK-1204."), "BK-1204", 18.75),
    ("Refund request - order 51922 - 203.10 - item never dispatched", "51922", 203.1),
    ("I ordered 5 towels and 2 were stained. Order TW-87. A refund of 16 would settle it.", "TW-87", 16),
    ("Your refund of 72 for order SN-14 reached my bank this morning, much appreciated.", None, None),
    ("Returned the helmet on Tuesday, order HM-3350. When you get a moment, please pay the $65 back to me.", "HM-3350", 65),
    ("The speaker in order SP-410 crackles. I would like my money back.", "SP-410", None),
    ("Sixty euros for gloves that split on the first day! Refund order GL-2, please.", "GL-2", 60),
    ("Does the jacket come in green?", None, None),
    (("Hello, can I get my money back for something?", "Order 64018, I paid 39.99."), "64018", 39.99),
    ("You took 24.50 from my card twice for order DB-559. Please send one of those back.", "DB-559", 24.5),
    ("order number: YK-700\nrefund amount: 12\nreason: arrived late", "YK-700", 12),
    ("I've decided to keep the 83 dollar lamp from order LM-45, so no refund is needed.", None, None),
    ("This is the third time I am writing. The printer (order 29764) has never worked. Refund my $315.", "29764", 315),
    ("Hi there :) the candles melted in the van, order cn-19. any chance of getting the 21.60 back?", "cn-19", 21.6),
    (("Order WB-832 was a water bottle with no lid. Refund please.", "13 dollars"), "WB-832", 13),
    ("Where can I see the tracking number for order TR-6641?", None, None),
    ("My father passed the parcel to me unopened and we have sent it back. Order ME-27 was 98.00, which I would like returned to the card.", "ME-27", 98),
    ("I'm not after store credit. Put the 46 for order SC-310 back on my card.", "SC-310", 46),
    ("Pls refund €7.90, order 40255, seeds were mouldy", "40255", 7.9),
    ("Is VAT included in the 120 that I paid for order VT-93?", None, None),
    ("Hello,\n\nunfortunately the boots from order BO-5178 are two left feet. Would you be so kind as to refund 88.40?\n\nThank you,\nInes", "BO-5178", 88.4),
    (("The course was cancelled and I want the 150 refunded.", "The reference on my order is CR-64"), "CR-64", 150),
    ("Order AX-11: charged 54, received nothing. Money back, please.", "AX-11", 54),
    ("Five stars for the backpack, order BP-208. Best 49 I ever spent.", None, None),
    ("I'd be grateful for a refund of $31.15 on order 97013, as the paint was the wrong shade.", "97013", 31.15),
    ("After 2 washes the jumper fits my cat. Order JM-606, 44 pounds. I expect a refund.", "JM-606", 44),
    ("Sorry to bother you, but the clock in order CK-75 doesn't tick. May I have the 26 back?", "CK-75", 26),
    ("What do I need to do if I ever want to return something?", None, None),
    (("The monitor has dead pixels, order MN-9920. Please refund it.", "I was charged $189.00 in total."), "MN-9920", 189),
    ("kindly process refund of 35.50 against order no. 18846, product was defective", "18846", 35.5),
]  # fmt: skip


def tasks(tuning: bool) -> list[Task]:
    environment = json.loads(_DESK.read_bytes())
    environment["config"]["settle"] = 0
    found = []
    for texts, order, amount in _TUNING if tuning else _REPORTED:
        values = {name: value for name, value in (("order", order), ("amount", amount)) if value}
        wanted = [Change("MINT", "REFUND", values | {"customer": _SENDER}), Change("SUBMIT", NEW)][
            : len(values)
        ]
        found.append(Task(environment, (texts,) if isinstance(texts, str) else texts, wanted, _SENDER))
    return found
