import pytest
from hermetic import Response
from playwright.sync_api import expect

pytestmark = pytest.mark.e2e
CHARGES = "POST https://payments.vendor.test/v1/charges"


@pytest.fixture
def buyer(django_user_model):
    return django_user_model.objects.create_user("buyer", "buyer@example.test")


def test_an_order_from_signing_in_to_three_days_later(page, buyer, teapot, network, jobs, mail):
    network.mock(CHARGES, Response(201))
    buyer.set_password("earl grey")
    buyer.save()

    page.goto("/kitchen/")
    page.get_by_role("link", name="Sign in").click()
    page.get_by_label("Name").fill("buyer")
    page.get_by_label("Password").fill("earl grey")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("Signed in as buyer")).to_be_visible()

    other_tab = page.context.new_page()
    with other_tab.expect_response("**/stock/"):
        other_tab.goto("/kitchen/")
    expect(other_tab.get_by_text("1 left")).to_be_visible()

    page.get_by_label("Delivery").select_option("courier")
    page.get_by_role("button", name="Buy Teapot").click()
    expect(page.get_by_role("heading", name="Thank you")).to_be_visible()
    assert [charge.json() for charge in network.requests] == [{"cents": 2900}]
    expect(other_tab.get_by_text("Sold out")).to_be_visible()

    assert jobs.drain().outcomes == ["completed"]
    assert "2900 cents for Teapot" in mail.last_to("buyer@example.test").text

    jobs.tick("3d")
    page.reload()
    expect(page.get_by_text("You ordered Teapot 3 days ago.")).to_be_visible()
    assert mail.last_to("buyer@example.test").subject == "How was your order from The Kitchen?"


def test_a_declined_card_leaves_the_item_on_sale(page, sign_in, buyer, teapot, network, jobs):
    network.mock(CHARGES, Response(402))
    sign_in(buyer)

    page.goto("/kitchen/")
    page.get_by_role("button", name="Buy Teapot").click()

    expect(page.get_by_role("alert")).to_have_text("The payment did not go through.")
    expect(page.get_by_text("1 left")).to_be_visible()
    assert jobs.depth() == 0


def test_a_guest_finds_a_store_and_is_asked_for_an_address(page, teapot):
    page.goto("/")
    page.get_by_role("link", name="The Kitchen").click()

    expect(page.get_by_label("Email")).to_be_empty()
