"""The English words that point at kinds of column and kinds of query."""

import re

from orchestrator_capabilities.terms import terms


def _terms(words: str) -> frozenset[str]:
    return frozenset(terms(words))


def _scale(sizes: dict[str, float]) -> dict[str, float]:
    return {term: size for words, size in sizes.items() for term in terms(words)}


def _any(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})\b")


# In columns' names.
QUANTITY = _terms("quantity qty units count stock hand inventory sold pieces copies seats")
TIME_USED = _terms("hours hrs nights")
"""It is multiplied by a price, as a quantity is, but "how many" does not add it up."""
QUANTITY |= TIME_USED
PRICE = _terms("price cost rate fee fare rent")
AMOUNT = _terms("total amount revenue sales value subtotal paid spend salary pay wage balance budget")
DURATION = _terms("duration length milliseconds ms seconds minutes hours days time runtime distance km miles pages")
SIZE = PRICE | _terms("km miles kg weight payload tonnes height width length area age")
"""No number of things."""
NAME = _terms("name title label subject")
KIND = _terms("type kind category class group")
PLACE = _terms("city town country region dest destination location site")
PERSON = _terms("assignee owner agent driver author seller salesperson rep buyer student employee customer person user")
SECONDS = {"millisecond": 0.001, "ms": 0.001, "second": 1, "sec": 1, "minut": 60, "min": 60, "hour": 3600, "day": 86400}
SECONDS |= {"hrs": 3600, "night": 86400, "week": 604800}
SCALES = [
    SECONDS,
    _scale({"mm millimetres": 0.001, "cm centimetres": 0.01, "m metres meters": 1, "km kilometres": 1000}),
    _scale({"g grams": 1, "kg kilos kilograms": 1000, "tonnes": 1e6}),
]
"""Units that convert into one another."""

# In goals.
MONEY = _any(
    r"worth|value|revenue|sales|turnover|raised|brought in|takings|owe[ds]?|income|invoiced"
    r"|(?<=^what did we )(?:take|make) (?:from|on|in)"
    r"|(?<!minutes )(?<!hours )(?<!time )spen[dt]\w*|cost\w*|earn\w*|paid|pay|bill\w*|money|dollars|euros"
)
IMPLIED_COLUMNS = [
    (_any(r"expensive|cheap\w*|priciest|dearest|cost\w*|priced"), PRICE),
    (
        _any(r"long(er|est)?|short(er|est)|last(s|ed|ing)|length|duration|distance|far|(f[au]rth|near|clos)est"),
        DURATION,
    ),
    (_any(r"(old|young)(er|est)?"), _terms("age birth born dob")),
    (_any(r"heav\w+|light(er|est)|weigh\w*"), _terms("weight kg grams mass")),
    (_any(r"sold|sell\w*|ordered|bought"), QUANTITY - TIME_USED - _terms("stock hand inventory")),
    (_any("in stock"), QUANTITY - TIME_USED),
    (_any("payroll|earns?|wages?|salary|salaries"), _terms("salary wage pay")),
    (MONEY, AMOUNT),
]
COUNT = _any("how many(?! dollars| euros)|(?<!phone )number of|no\\. of|counts?(?: of)?|headcounts?")
AVERAGE = _any("average|mean|avg")
SUM = _any(
    "totals?|sum|c[ao]mes? to|add up|in all|across all|how much|combined|altogether|between them|overall|worth|revenue"
)
HIGH = _any(
    r"(?<!at )most|max|maximum|top|best"
    r"|(high|larg|bigg|great|long|heavi|old|lat|new|busi|prici|dear|costli|tall|fast|wid|f[au]rth)est"
)
LOW = _any(r"(?<!at )least|min|minimum|bottom|worst|(low|small|few|short|cheap|light|young|earli|near|clos)est")
RECENT = _any("latest|newest|earliest|most recent(ly)?|oldest|youngest")
WHICH = _any(r"which|who|whose|top|bottom|names? of|list|name the|what(?! (?:is|was|are|were|ha[sv]e?|did|do|does)\b)")
APART = _any("each|respectively|separately|individually")
EACH = _any("per|each|(?<!counting )every|by")
TOGETHER = _any("together|combined|or|altogether|in total")
NEGATION = re.compile(r"(\bnot|n't|\bnon|\bneither|\bnor|\boutside|\bexcept|\bexcluding|\bother than)\W+(\w+\W+){0,2}$")
REFERS_BACK = _any(
    "that|those|this|these|there|it|them|(?<!below )(?<!above )(?<!than )(?<!under )(?:its|their)"
    "|same|they|he|she|his|her"
)
COMPARISONS = {
    ">=": "at least|no less than|since|minimum of",
    "<=": "at most|no more than|up to|until",
    "<": r"(?:less|fewer|lower|shorter|cheaper|smaller|younger|lighter|earlier) than|under|below|before",
    ">": r"(?:more(?: \w+)?|\w+er) than|over|above|exceed\w*|after",
}
DEFINED_AS = (
    r"(?:(?:counts?|class\w*ed|qualif\w+) as|(?:qualif\w+|eligible) for|considered|\w+ enough (?:for|to \w+))"
    r"(?: the| an?)?"
)
"""What follows is a term that a document defines, as in "count as seniors"."""
YEAR = _any(r"(?:19|20)\d\d")
MONTHS = "january february march april may june july august september october november december"
ASIDES = re.compile(
    r",? ?\(?(?:\b(?:rounded )?to )?\b(?:\d|one|two) decimals?(?: places?)?\)?"
    r"| on (?:our books|record|file)\b| as well\b|, by name,"
    r"|,? including (?:any |the )?\w+ ones\b|,? (?:whatever|regardless of) (?:their|its|the) \w+| of any status"
    r"| over the (?:whole|entire) (?!year|month|week|day)\w+",
    re.IGNORECASE,
)

# What the query shapes can't express. The model then writes freely, which beats a sure answer to another question.
BEYOND = _any(
    r"percent(age)?|share of|ratio|proportion|fraction|difference|median|growth|never|without|(have|has|with) no"
    r"|missing|(than|above|below)( the)? average"
    r"|(last|this|next|past) (\d+ )?(day|week|month|quarter|year)s?|today|yesterday"
    r"|(second|third)[- ](\w+est|most)|contain(s|ing)|(start|end|begin)(s|ing|ning)? with"
)
# Words of any question about data, which name no value.
GENERIC = _terms(
    "total sum number count average mean find list show name top most highest lowest largest smallest value data table "
    "database file row record sql csv sqlite query calculate get look determine retrieve use across per year month "
    "usd eur gbp id new first last no not yes one two more less over under than between before after best worth"
)
# Words that ask for nothing beyond what the rest of a goal says.
IDLE = _terms(
    "currently now right altogether exactly just still far already ever every single among within between books "
    "record live based located made make got gets done go went come came run ran take took taken give given keep kept "
    "hold held offer carry handle own employ use work stay cover place receive bring brought collect raise charge "
    "belong know need want like please compare versus separately respectively both either counting including whole "
    "entire euros dollars pounds money people person thing size figure file system business company shop store "
    "valuable whatever regardless mention state times say include out everyone everything common frequent often "
    "popular left minutes hours only arrive outstanding purchase exist"
)
# Words that people use for one another, where the tables hold only one of them.
ALIKE = [
    terms(words)
    for words in (
        "customer client buyer",
        "employee staff worker people",
        "product item article goods",
        "supplier vendor",
        "category type kind",
        "quantity qty",
        "amount amt",
        "hours hrs",
        "minutes mins",
        "city town",
        "online web website",
        "rental hire",
        "attendance attendees turnout",
        "km kilometres kilometers",
        "ref reference",
        "kg kilos kilograms",
        "tonnes tonnage",
        "sq square",
        "mileage odometer",
        "department dept",
        "birth born",
        "salary wage pay",
    )
]
FIGURES = [COUNT, AVERAGE, SUM, HIGH, LOW]
UNDERSTOOD = [*FIGURES, RECENT, MONEY, TOGETHER, *(words for words, _ in IMPLIED_COLUMNS)]
