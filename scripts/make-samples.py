"""Writes the quickstart's made-up messages into params/quickstart/. Its output never varies."""

import json
import random
from pathlib import Path

BYTES_EACH = 240_000
FOLDER = Path(__file__).parents[1] / "params/quickstart"
rng = random.Random(1)
WORDS = ["".join(rng.choices("abcdefghiklmnoprstuvw", k=rng.randint(3, 9))) for _ in range(800)]
AGENTS = [
    f"Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}.0.0.0"
    for system in ("Windows NT 10.0; Win64; x64", "X11; Linux x86_64", "Linux; Android 14")
    for version in range(128, 134)
]


def word() -> str:
    """Return a word, of which a few are common and most are rare."""
    return WORDS[int(len(WORDS) ** rng.random()) - 1]


def identifier(digits: int = 16) -> str:
    return f"{rng.getrandbits(4 * digits):0{digits}x}"


def click(time_ms: int) -> str:
    event = {
        "event_id": identifier(32),
        "time_ms": time_ms,
        "type": rng.choice(["page_view", "page_view", "click", "scroll", "search"]),
        "session": identifier(),
        "page": f"https://shop.example/{word()}/{word()}?ref={word()}",
        "referrer": f"https://{word()}.example/{word()}",
        "user_agent": rng.choice(AGENTS),
        "screen": {"width": rng.choice([390, 1280, 1920]), "height": rng.choice([844, 720, 1080])},
        "load_ms": round(rng.lognormvariate(6, 0.6)),
    }
    return json.dumps(event, separators=(",", ":"))


def order(time_ms: int) -> str:
    items = [
        {
            "sku": f"SKU-{rng.randrange(10**6):06}",
            "name": f"{word()} {word()}",
            "quantity": rng.randint(1, 3),
            "price_cents": rng.randrange(199, 20_000),
        }
        for _ in range(rng.randint(2, 8))
    ]
    event = {
        "order_id": identifier(),
        "time_ms": time_ms,
        "status": rng.choice(["created", "paid", "packed", "shipped"]),
        "customer": {"id": rng.randrange(10**8), "city": word(), "street": f"{word()} {word()}"},
        "items": items,
        "payment": {"method": rng.choice(["card", "invoice"]), "reference": identifier(24)},
    }
    return json.dumps(event, separators=(",", ":"))


def log_line(time_ms: int) -> str:
    level, service = rng.choice(["INFO"] * 8 + ["DEBUG", "WARN"]), rng.choice(WORDS[:12])
    return (
        f"time_ms={time_ms} level={level} service={service} pod={service}-{rng.randrange(9)} "
        f"trace_id={identifier(32)} method={rng.choice(['GET', 'GET', 'POST'])} "
        f"path=/api/v2/{word()}/{rng.randrange(10**5)} status={rng.choice([200] * 9 + [404])} "
        f'duration_ms={rng.lognormvariate(3, 1):.1f} message="request completed: '
        f'{" ".join(word() for _ in range(rng.randint(4, 24)))}"'
    )


FOLDER.mkdir(exist_ok=True)
for name, make in {"clicks.jsonl": click, "orders.jsonl": order, "logs.txt": log_line}.items():
    text, time_ms = "", 1_790_000_000_000
    while len(text) < BYTES_EACH:
        time_ms += rng.randrange(6)
        text += make(time_ms) + "\n"
    (FOLDER / name).write_text(text)
