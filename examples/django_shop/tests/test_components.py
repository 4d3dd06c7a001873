from playwright.sync_api import expect


def test_a_product_that_is_sold_out_cannot_be_bought(mount):
    host = mount("product", "sold-out").host
    expect(host).to_contain_text("Sold out")
    expect(host.get_by_role("button")).to_have_count(0)
