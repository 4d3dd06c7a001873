"""The steps that compare code with what is written about it: errors, roadmap and i18n."""

import ast
import gettext
import re
import sys
import textwrap
from importlib import import_module

import pytest
from verify import checking
from verify.checking import GERMAN, PO, ROADMAP, SAVED

from hermetic.verify import messages

shop = checking.shop

RAISED = """\
from base import Coded as Base, Plain
LATE = "E_LATE"
class Gone(Base):
    def __init__(self):
        super().__init__("E_GONE", "it is gone", "")
class Slow(Plain):
    code = "E_SLOW"
    def fix(self): ...
Base(LATE if late else "E_1", "why", fix="do this")
Base(code="E_12", cause="why")
Base(compute(), "why", "do this")
Plain("E_PLAIN", "do this")
"""


def test_errors_follows_heirs_aliases_and_constants(shop):
    base = """
        class Coded(Exception):
            def __init__(self, code, cause, fix=None): ...
        @dataclass
        class Plain:
            code: str
            fix: str
        """
    shop.write("base.py", base)
    shop.write("app.py", RAISED)
    shop.write("tests/test_app.py", "Coded('E_TEST', '')")
    shop.write("docs/errors.md", "E\\_GONE, `E_LATE`. E_12 E_SLOW")

    def causes(name, more=""):
        shop.setup(f'errors = {{ base = "base:{name}" {more} }}')
        return sorted(finding.cause for finding in shop.step("errors").findings)

    assert causes("Coded") == ["E_1 is not documented", "E_12 has no fix", "E_GONE has no fix"]
    assert shop.step("errors").note == "4 codes, and 1 computed and not checked"
    assert causes("Plain") == ["E_PLAIN is not documented"]
    assert "no class" in causes("Codde")[0]
    table = {"E_GONE": ("why", "do"), "E_LATE": {"fix": " "}, "E_12": "do", "E_SLOW": ["why"]}
    shop.write("shop_code_table.py", f"CODES = {table}")
    assert causes("Coded", ', codes = "shop_code_table:CODES"') == [
        "E_1 is not declared",
        "E_1 is not documented",
        "E_LATE has no fix",
        "E_SLOW has no fix",
    ]
    del sys.modules["shop_code_table"]
    shop.write("app.py", "")
    assert (causes("Plain"), bool(shop.step("errors").skipped)) == ([], True)


@pytest.mark.parametrize("saved", SAVED)
def test_roadmap_wants_statuses_and_artifacts(shop, saved):
    shop.setup('roadmap = "docs/plan.md"')
    page = shop.write("docs/plan.md", "Nothing yet\n")
    assert shop.places("roadmap") == ["X_ROADMAP docs/plan.md:1"]
    rows = """\
        | Café | **Shipped** in 1.2 | [plan](plan.md#top), `docs/*.md` |
        | B | In progress | `gone.py` |
        | C | shipped | `gone.py` |
        | D | shipped | [page](https://example.com) |
        | E | soon | |

        | Other | Table |
        | a | b |
        """
    page.write_bytes(SAVED[saved](f"{ROADMAP}{textwrap.dedent(rows)}```\n{ROADMAP}| F | |\n```\n"))
    assert shop.places("roadmap") == [f"X_ROADMAP docs/plan.md:{line}" for line in (5, 6, 7)]


@pytest.mark.parametrize("saved", SAVED)
def test_i18n_compares_code_catalogs_and_settings(shop, saved):
    def catalog(more):
        shop.write(GERMAN, "").write_bytes(SAVED[saved](PO + more))
        return shop.places("i18n")

    code = "from django.utils.translation import gettext_lazy as t\n"
    shop.write("views.py", code + "t('Cart'), t(name)\nngettext('Hat', 'Hats', 2)\n")
    shop.write("site/settings.py", "LANGUAGES = [('en', 'English'), ('de-at', 'Deutsch')]\n")
    hat = '\nmsgid "Hat"\nmsgid_plural "Hats"\nmsgstr[0] "Hut"\n'
    hats = hat + 'msgstr[1] "Hüte"\n'
    assert catalog("") == catalog('\nmsgid "Hat"\nmsgstr "Hut"\n') == ["X_I18N_MISSING views.py:3"]
    assert catalog(hat) == [f"X_I18N_CATALOG {GERMAN}:9"]
    assert catalog(hat + 'msgstr[1] "%(n)d Hüte"\n') == [f"X_I18N_CATALOG {GERMAN}:9"]
    assert catalog(hat + 'msgstr[1] ""\n') == [f"X_I18N_MISSING {GERMAN}:9"]
    assert catalog(f"\n#, fuzzy{hats}") == [f"X_I18N_FUZZY {GERMAN}:9"]
    assert catalog("\nnonsense here\n") == [f"X_I18N_CATALOG {GERMAN}:9"]
    assert catalog(hats) == []
    (shop.root / "a.html").write_bytes(SAVED[saved]("{% trans 'Cart' %}\n{% trans 'Pay' %}"))
    assert shop.places("i18n") == ["X_I18N_MISSING a.html:2"]
    shop.write("site/settings.py", "LANGUAGES = {'fr': 'Français'}\n")
    shop.setup('i18n.exempt = { "*.html" = "a draft" }')
    assert shop.places("i18n") == ["X_I18N_LOCALE site/settings.py:1", f"X_I18N_LOCALE {GERMAN}:1"]
    shop.setup(
        'i18n = { locales = ["de", "fr"], source = "fr", exempt = { "a.html" = "a draft" } }'
    )
    assert shop.places("i18n") == []
    shop.write(GERMAN, re.sub('"Plural-Forms.*\n', "", PO) + hats)
    assert "no Plural-Forms" in shop.step("i18n").findings[0].cause
    shop.setup('i18n.exempt = { locale = "not ours" }')
    assert shop.step("i18n").skipped


DJANGO = """{% load i18n %}{% trans "It's 5%" %} {% translate 'May' context "month" as may %}
{% trans name %} {{ x|default:_("None") }} {# {% trans "No" %} #} _("Text")
{% comment %}{% trans "No" %}{% endcomment %}{% blocktrans trimmed with a=b %}
  Hello {{ a }},
  100%
{% endblocktrans %}
{% blocktranslate count n=n context "shop" %}A hat{% plural %}{{ n }} hats{% endblocktranslate %}
"""
JINJA = """{{ _("Cart") }} {{ ngettext('Hat', 'Hats', n) }} {{ pgettext("month", "May") }}
{%- trans user=user.name %}Hello {{ user }}{% endtrans %} {% raw %}{{ _("No") }}{% endraw %}
{% trans "shop" n=n %}A hat{% pluralize %}{{ n }} hats{% endtrans %} {{ _("Two\\nlines") }}
"""


def test_templates_give_the_messages_that_their_engines_extract(project):
    def loose(found):
        return sorted((m.context or "", messages.loosely(m.text), m.plural) for m in found)

    def in_python(code):
        return messages.in_python(ast.parse(code))

    extract = "import sys, django.utils.translation as t; print(t.templatize(sys.argv[1]))"
    code = project.run([sys.executable, "-c", extract, DJANGO]).stdout
    calls = re.findall(
        r"""\b(?:_|n?p?gettext)\(u?['"].*?['"](?:,count)?\)""", code.replace(", count", ",count")
    )
    assert loose(messages.in_template(DJANGO)) == loose(in_python("\n".join(calls)))
    assert len(calls) == 5
    engine = import_module("jinja2").Environment(extensions=["jinja2.ext.i18n"])
    engine.install_gettext_translations(gettext.NullTranslations(), newstyle=True)
    extracted = engine.extract_translations(JINJA)
    calls = [f"{f}{(s,) if isinstance(s, str) else s}" for _, f, s in extracted]
    assert loose(messages.in_template(JINJA)) == loose(in_python("\n".join(calls)))
    assert len(calls) == 6
