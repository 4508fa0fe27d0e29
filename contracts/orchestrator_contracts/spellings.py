"""How languages write months, scales, currencies and units, from Unicode's CLDR."""

import re
from itertools import product

from babel import Locale

LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "zh")
_LOCALES = [Locale(language) for language in LANGUAGES]
_CODES = "USD EUR GBP CHF CNY JPY INR CAD AUD NZD HKD SGD TWD MXN SEK NOK DKK PLN CZK"

# Only three languages' short names, since the others have "set", "out" and "ago". Chinese numbers its months.
_YEARS = [each.months["format"]["wide"] for each in _LOCALES[:-1]]
_YEARS += [each.months["format"]["abbreviated"] for each in _LOCALES[:3]]
MONTHS = {name.lower().rstrip("."): number for year in _YEARS for number, name in year.items()}

SCALES = {"bn": 9, "百万": 6, "千万": 7, "萬": 4, "億": 8}
"""Each word's power of ten. Where languages differ, as on "billion", the first one wins."""
for form in (form for each in _LOCALES for forms in each.compact_decimal_formats.values() for form in forms.values()):
    for size, shown in form.items():
        if word := shown.suffix[0].strip(" \xa0.'").lower():
            SCALES.setdefault(word, len(size) - shown.pattern.count("0"))

CURRENCIES = {"rmb": {"CNY"}, "元": {"CNY", "TWD"}, "円": {"JPY"}, "rs": {"INR"}, "rs.": {"INR"}}
"""Those that each sign, code or name may mean: "$" and "dollars" are several."""
for locale, code in product(_LOCALES, _CODES.split()):
    names = [locale.currencies[code], *locale._data["currency_names_plural"].get(code, {}).values()]  # noqa: SLF001
    nouns = [re.split("[ -]", name)[-1] for name in names if locale.language in ("en", "de")]
    sign = locale.currency_symbols.get(code, code)
    for word in filter(None, [code, *names, *nouns, sign, re.sub("[A-Z]", "", sign)]):
        CURRENCIES.setdefault(" ".join(word.lower().split()), set()).add(code)


def unit_names(*units: str) -> set[str]:
    forms = (locale._data["unit_patterns"][unit]["long"] for locale in _LOCALES for unit in units)  # noqa: SLF001
    return {text.replace("{0}", "").strip().lower() for form in forms for text in form.values()}
