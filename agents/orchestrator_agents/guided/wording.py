"""The English words that tell how the parts of a request hang together."""

import re

from orchestrator_capabilities.tables.wording import DEFINED_AS
from orchestrator_capabilities.terms import terms


def words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


# How a clause begins.
PREPOSITION = r"(?:for|in|to|from|by|at|on|of|with|within|after|during|until)"
QUESTION = rf"(?:{PREPOSITION} )?(?:how|what|which|who|whom|whose|where|when|why)(?:'?s)?"
ORDER = (
    r"tell|give|show|list|name|count|find|get|look up|work out|figure out|calculate|compute|add up|add|sum|compare"
    r"|check|convert|turn|say|save|write|provide|retrieve|fetch|determine|estimate|identify|report|multiply|divide"
    r"|export|email|put|subtract|apply|mention|state|rank|remind|let me know|price up"
)
WISH = (
    r"(?:can|could|would|will) you|please"
    r"|(?:i|we)(?:'d|'m| would| am| are)?(?: also| just| then)? "
    r"(?:need|want|like|wonder|curious|interested|looking|after)"
)
LINK = (
    r"also|then|next|finally|lastly|first(?:ly)?,|second(?:ly)?,|third(?:ly)?,|additionally|in addition|after that"
    r"|afterwards?|separately|meanwhile|furthermore|moreover|similarly|once (?:done|that's done)|while you're \w+( it)?"
)
NOUN_PHRASE = r"the|their|its|our|his|her|total|average|number of|overall|combined|cost (?:of|to|for)"
STATEMENT = re.compile(
    r"(?i:(?:a|an|my|our|her|his|their|i|we|it|they|she|he|there|this|some\w*|sorry|hello|hi|hey|good|morning|thanks?"
    r"|many thanks|cheers|imagine|suppose|assume|quick|just|last|yesterday)\b"
    r"|(?:the|each|every|one)(?: \S+){1,4} (?:is|are|was|were|has|have|had|costs|should|must|wants|asks))\b"
    r"|(?:(?!(?:if|that|which|who|whose|when|where) )\S+ ){1,6}"
    r"(?:is|are|was|were|has|have|had|will|wants?|needs?|buys|bought)\b"
    r"|(?:(?!(?:it|them|that|to) )\S+ ){1,4}(?:me|us)\.$"
)
PLEASANTRY = r"oh|ok|okay|but|so|hi|hello|hey|well,|right,|thanks,|sorry to (?:bother|trouble) you|sorry,"

# What a clause asks for.
_MONEY = "(?:pounds|dollars|euros)"
PRICES = words(
    rf"cost|costs|bill|spend|total|charge|price|come to|budget|pay|postage|fees?|owed?|(?:in|many) {_MONEY}"
    r"|would (?:\w+ )?(?:save|take off)"
)
NAMES_SOMETHING = words(rf"(?:{PREPOSITION} )?(?:who|whom|whose|where|when|why|which)|list|name")
REFERS_BACK = words(
    r"it(?! (?:would )?(?:costs?|takes?) \w)|they|them"
    r"|(?<!below )(?<!above )(?<!than )(?<!under )(?:its|their)|those|these|both|the (?:two|three|lot|same)"
    r"|(?<!is )(?<!are )(?<!were )(?<!was )there(?! are| is| were)|each one|that (?:year|month|day|team)"
    r"|(?:does|would) one|he|she|his|her"
    r"|(?:is|was|does|did|would|should|will|over|above|under|below"
    r"|of|on|off|for|to|in|from|turn|and|what's|much|what) (?:that|this)|that is"
)
COMPARES = words(
    r"difference|gap|apart|increase|decrease|growth|gr[eo]w|change|go(?:ne)? (?:up|down)|rise|fall|drop|ratio|exceeds?"
    r"|differs?|lead|beats?|shortfall|outnumbers?|subtract(?! \d)"
    r"|(?:many|much) (?:more|less|fewer|\w+er)"
)
SHARE = re.compile(
    r"(?:\b(?:percentage|per ?cent|share|fraction|proportion)|(?<![\d ]) %|^%) (?:of|(?:is|was|does|do)(?= th| it))\b",
    re.I,
)
ADDS = words(
    r"together|combined|altogether|jointly|(?<!difference )(?<!gap )between them|in all|added up|one sum"
    r"|(?:their|the) sum|add (?:them|those|these|the two|both)|sum of (?:th|bo)\w+"
)
OPERATES = words(
    r"(?<!many )times|plus|minus|divided?|multipl(?:y|ied)|subtract|(?:over|for|per|in) a (?:whole |full )?year"
    r"|that (?:over|for) \d+ \w+s"
)
APPLIES = words(
    r"would|will|if|(?<!days )after|once|co?[ao]mes? to|adds? up to|total|altogether|in all|owed?|due|left|bill"
    r"|on top|including|^(?:add|apply|deduct|take off|price up)"
    r"|(?:every|all|each|whole)(?: of)?(?: the| our)? \w+"
)
UNITS = words(
    r"units?|qty|quantity|count|stock|hours|hrs|days|nights|min(?:ute)?s|kg|weight|litres|km|miles|distance|area|seats"
    r"|sold"
)
ROUNDING = re.compile(r"\W*(?:round\w* )?(?:it |that )?(?:to )?(?:\d|one|two) decimals?(?: places?)?\W*", re.IGNORECASE)
NAMES_A_VALUE = re.compile(r"\d|(?<=[\w,] )['\"‘“]?(?!I\b)[A-Z]| ['\"‘“]\w")
ASKS_OUTRIGHT = words(f"{QUESTION}|list|name")
SAVES = words(r"(?:saved?|export(?:ed)?|writ(?:e|ten)|put|stored?)\b.*\b(?:report|file|\w+\.(?:md|txt|csv|html))")
FORBIDS = re.compile(r"(?:^|[.,!] )(?:please |but )?(?:do not|don['’]?t|never|no need to)\b", re.IGNORECASE)
YEAR = r"(?:19|20)\d\d"
HOW_MUCH = words("how much|total|sum")
COUNTS = words(rf"how many(?! {_MONEY})|number of|no\. of|counts?|headcounts?")
RANKS = words(
    r"than any(?:one|body| other)|most|least|top|best|worst|(?:high|low|larg|bigg|small|great|few|long|short|heavi"
    r"|light|old|young|new|lat|earli|busi|cheap|prici|dear|costli|tall|fast|slow|wid|f[au]rth|near|clos)est"
)
AGGREGATES = words(
    rf"{COUNTS.pattern}|{RANKS.pattern}|totals?|sum|add up|average|avg|worth|income|revenue|sales|(?:did|have) we"
)
THRESHOLD = re.compile(
    rf"\b(?:(?:above|below|over|under|than|exceed\w*) the|{DEFINED_AS}) ((?:[\w-]+ ?){{1,3}})", re.IGNORECASE
)
GENERIC = frozenset(
    terms(
        "cost total amount value number count look find tell come pay worth euros dollars pounds give show work out "
        "need want know like let just make got one all every much many overall altogether combined together figure "
        "say include before after resulting over out across per add sum average mean size re ve d m ll two three "
        "thing result answer lot jointly"
    )
)
