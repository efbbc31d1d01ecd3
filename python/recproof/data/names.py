"""What the name of a column says about its content."""

import re
from collections.abc import Sequence
from functools import lru_cache

_ID = "(id|idx|index|no|num|number|key|code|uuid)"
_USER = "(user|customer|cust|reviewer|member|account|visitor|client|rater|person|buyer|viewer|reader|student|profile)"
_ITEM = "(item|movie|film|product|prod|book|business|song|track|game|app|hotel|anime|beer|recipe|video|article|joke)"
_RATING = "(rating|ratings|stars|star|starrating)"

# For each role, patterns from the surest to the weakest: `movieId` is the item rather than `title` beside it.
ROLES = {
    "user": [f"{_USER}{_ID}|uid", f"{_USER}s?", f".*{_USER}(name|{_ID})|author{_ID}?|u", f"group{_ID}?"],
    "item": [
        f"{_ITEM}{_ID}|iid|asin|isbn(10|13)?|sku",
        "items?",
        f"{_ITEM}s?|(artist|place|venue|restaurant|content|course|listing|album|show){_ID}?|parentasin|mid|pid",
        f"{_ITEM}(name|title)|title|i",
    ],
    "rating": [
        f"{_RATING}|(review|rating)?overall(rating|score)?",
        f"({_ITEM}|user|review){_RATING}|rating(value|score)",
        "(review|user)?score|rate|grade|preference|pref|value|r",
    ],
    "time": [
        "unix.*time|timestamp|ts|epoch",
        ".*(timestamp|datetime)|(review|rating|event)?(time|date)|t",
        "(rat|review|updat|modifi)ed(at|on)",
        "created(at|on)",
    ],
    "group": [f"(group|team|household|party){_ID}?|gid"],
    "label": ["label|(is)?(fake|spam|spammer|fraud|attacker|bot|shill)|class|target|y"],
}
ROW_NUMBER = re.compile(f"unnamed0|indexlevel0|n|row|(row|review|rating|record|event|interaction)?{_ID}")
NOT_A_RATING = re.compile(
    rf".*\b({_ID}|counts?|counter|cnt|n|total|votes?|helpful\w*|useful|funny|cool|likes|clicks|views|plays|visits|times"
    r"|replies|comments|shares|purchases|listens|seq|sequence|session|attempt|duration|minutes|seconds|avg|average|mean"
    r"|amount|quantity|qty|rank|position|fold|split|time|timestamp|date|year|season|quarter|month|week"
    r"|weekday|day|hour|age|gender|sex|occupation|category|genre|type|group|cluster|label|weight|confidence|verified)\b.*"
    r"|.*(playcount|viewcount|dayofweek).*"
)
OTHER_DATE = re.compile(r"releas|birth|born|sign ?up|join|regist|publi")  # not when the rating was given


def words(name: str) -> str:
    """A name as lower-case words: `User-ID`, `userId` and `user_id:token` all give `user id`."""
    name = re.sub(r":(token|float)$", "", name.strip())
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    return words(name).replace(" ", "")


def matches(role: str, names: Sequence[str]) -> list[int]:
    """The positions of the names that fit the role best; several if they fit equally well."""
    for pattern in ROLES[role]:
        if found := [position for position, name in enumerate(names) if re.fullmatch(pattern, plain(name))]:
            return found
    return []
