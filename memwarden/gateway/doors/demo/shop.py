"""An invented bicycle shop: its customers, its staff and agents, and what they say."""

from typing import NamedTuple


class Customer(NamedTuple):
    """An invented person."""

    id: str
    name: str
    email: str
    phone: str


_NAMES = {
    1042: "Maria Keller",
    1107: "Daniel Okafor",
    1153: "Priya Raman",
    1218: "Thomas Lindqvist",
    1264: "Sofia Marchetti",
    1301: "Kenji Watanabe",
    1377: "Amelia Brooks",
    1420: "Lucas Ferreira",
    1486: "Hannah Novak",
    1539: "Omar Haddad",
    1592: "Claire Dubois",
    1648: "Jonas Weber",
}


def _customers() -> list[Customer]:
    customers = []
    for position, (number, name) in enumerate(_NAMES.items()):
        email = name.lower().replace(" ", ".") + "@example.com"
        phone = f"+1 415 555 01{position + 20}"
        customers.append(Customer(f"cus-{number}", name, email, phone))
    return customers


CUSTOMERS = _customers()

# Each principal's role. The first three are the people who sign in.
ROLES = {
    "officer": "compliance",
    "admin": "admin",
    "engineer": "engineer",
    "support-bot": "agent",
    "billing-bot": "agent",
    "marketing-bot": "agent",
    "support-desk": "support",
    "order-system": "trusted",
}

ENGINEER_ROLE = "  engineer: {inherits: [trusted]}   # looks into what agents remember\n"
ENGINEER_RULES = """\
  - id: engineer-searches-everyone
    roles: [engineer]
    operations: [search_all]
    classifications: [public, internal]

  - id: engineer-says-why
    roles: [engineer]
    operations: [reveal]
    require_justification: true

"""
MARKETING_RULE = """\
  - id: marketing-keeps-out
    effect: deny
    agents: [marketing-bot]
    operations: [read, search]

"""

# Who writes it, and what.
EVENTS = [
    ("support-bot", "{name} called from {phone} because order {order} has not arrived."),
    ("support-bot", "{name} asked for the parcel to be left with a neighbour."),
    ("support-bot", "The courier marked order {order} as delivered, but {name} has not seen it."),
    ("support-bot", "{name} says the rear brake squeals since the last service."),
    (
        "support-bot",
        "The battery loses charge overnight. {name} would like it replaced under warranty.",
    ),
    ("support-bot", "{name} booked a workshop visit to have the gears adjusted."),
    ("support-bot", "{name} wants to swap the helmet from order {order} for a larger size."),
    ("billing-bot", "{name} was charged twice for order {order} and asked for a refund."),
    ("billing-bot", "Sent a copy of the invoice for order {order} to {email}."),
    ("billing-bot", "{name} asked to pay for the new bicycle in three instalments."),
    ("order-system", "A refund of 49.90 EUR for order {order} was approved."),
    ("order-system", "Order {order} left the warehouse, and tracking was sent to {email}."),
]
QUESTIONS = [
    ("Is a refund still open?", "The customer asked about a payment"),
    ("What went wrong with the delivery?", "The customer is in the chat"),
    ("Any trouble with the battery or brakes?", "Preparing a workshop visit"),
    ("How do they like to be contacted?", "Preparing a call back"),
]
BICYCLES = ["Commuter 3", "Trail 7", "Cargo Plus"]
PRODUCT_FACTS = [
    ("Commuter 3", "has battery", "500 Wh pack"),
    ("Commuter 3", "has brakes", "hydraulic disc"),
    ("Trail 7", "has brakes", "hydraulic disc"),
    ("Cargo Plus", "has battery", "750 Wh pack"),
    ("500 Wh pack", "has warranty", "two years"),
]
SKILLS = {
    "Refund a double charge": ["Find both payments", "Refund the later one", "Send a confirmation"],
    "Trace a missing parcel": [
        "Check the tracking page",
        "Ask the courier",
        "Offer a replacement after five days",
    ],
}
# What several customers had in common, and the insight that an agent draws from it.
INSIGHTS = {
    "The battery drains much faster on cold mornings.": (
        "Customers report shorter battery range in cold weather."
    ),
    "Could not find the returns form on the website.": (
        "Customers have trouble finding the returns form."
    ),
}
