from playwright.sync_api import sync_playwright


def test_no_cent_is_lost():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path="/usr/bin/chromium").new_page()
        page.goto("http://127.0.0.1:8082/")
        page.get_by_label("Cents").fill("100")
        page.get_by_role("button").click()
        assert sorted(page.locator("output").inner_text().split()) == ["33", "33", "34"]
