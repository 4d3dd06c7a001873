from notes.accounts import open_account
from notes.digest import digest


def test_the_model_is_shown_only_the_orgs_own_notes(llm, acme, write_note):
    write_note(acme, "Launch", body="It moves to May.")
    write_note(open_account("Globex", "owner@globex.test"), "Merger")
    llm.script("The launch is in May.")

    assert digest(acme.org_id) == "The launch is in May."
    assert llm.seen[0].messages[0].text == "# Launch\nIt moves to May."


def test_titles_stand_in_while_the_provider_is_down(llm, acme, write_note):
    write_note(acme, "Launch")
    llm.script(llm.error(503))

    assert digest(acme.org_id) == "The latest notes: Launch."


def test_an_org_without_notes_costs_no_call(llm, acme):
    assert digest(acme.org_id) == "Nothing has been written."
    assert llm.seen == []
