"""The consultation, in a real browser with the width of a phone."""

import pytest
from playwright.sync_api import sync_playwright

from support.browser import CHROMIUM, needs_browser

pytestmark = needs_browser

VISA = """
input country: {France, "Côte d'Ivoire", ...} "Where do you <b>live</b>?"
input `post\\ncode`: {"00501", "</select>", a, b, c, d, e, f, g, h, i} cost=2
output fee: number
if country = France then fee := 0
else if `post\\ncode` = "00501" then fee := 19.99 else fee := 80
"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Opens a service's page. At the end, the browser must have asked for no other address."""
    page, asked, allowed = browser.new_page(viewport={"width": 340, "height": 700}), set(), set()
    page.on("request", lambda request: asked.add(request.url))

    def opened(service, *also):
        allowed.update(service.url + each for each in ("", *also))
        page.goto(service.url)
        return page

    yield opened
    page.close()
    assert asked <= allowed


def heading(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    return page.inner_text("h1")


def press(page, *keys):
    """Press keys, the last of which sends the form."""
    page.wait_for_selector(":focus")
    with page.expect_navigation():
        for key in keys:
            page.keyboard.press(key)


def click(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def outcomes(page):
    assert heading(page) == "Result"
    return page.locator(".outcome p:first-child").all_inner_texts()


def test_a_consultation_by_keyboard_alone(visit, refunds):
    page = visit(refunds)
    assert heading(page) == "How many days since delivery?"
    press(page, "3", "Enter")
    assert heading(page) == "What state is the item in?"
    press(page, "ArrowDown", "Enter")
    assert heading(page) == "Did the workshop find a fault?"
    assert "warranty" not in page.inner_text("main")
    page.wait_for_selector(":focus")
    for key in ("ArrowDown", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert "warranty" in page.inner_text("main")
    press(page, "Shift+Tab", "Shift+Tab", "Enter")
    press(page, *"19.99", "Enter")
    assert outcomes(page) == ["Decision: credit", "Amount: 16.99"]
    assert "goodwill" in page.inner_text("body")
    page.go_back()
    assert heading(page) == "What did it cost?"


def test_bad_answers_unknown_answers_and_changes(visit, refunds):
    page = visit(refunds)
    press(page, "Enter")
    assert "Give an answer" in page.inner_text("[role=alert]")
    press(page, *"4000", "Enter")
    assert page.inner_text("[role=alert]") == "'4000' is outside 0..3650"
    page.get_by_role("textbox").fill("200")
    click(page, "Continue")
    while heading(page) != "Result":
        click(page, "I don’t know")
    assert outcomes(page)[0] == "Decision: cannot be decided"
    assert "Did the workshop find a fault?" in page.inner_text(".outcome")
    click(page, "Change: Did the workshop")
    page.get_by_label("Yes").check()
    click(page, "Continue")
    assert outcomes(page) == ["Decision: repair", "Amount: 0"]
    click(page, "Change: Did the workshop")
    assert page.get_by_label("Yes").is_checked()
    with page.expect_navigation():
        page.get_by_role("link", name="Start again").click()
    assert heading(page) == "How many days since delivery?" and not page.locator("table").count()


def test_the_result_has_its_pictures_and_prints_without_buttons(visit, pump):
    page = visit(pump)
    while heading(page) != "Result":
        keys = "8000" if "Hours" in heading(page) else "5" if "mm/s" in heading(page) else ["Space"]
        press(page, *keys, "Enter")
    assert outcomes(page) == ["Action: stop"]
    page.emulate_media(media="print")
    assert page.locator("svg:visible").count() > 4 and page.locator(".track:visible").count() > 2
    assert not page.locator("button:visible, a:visible").count()


def test_an_unlisted_answer_is_confirmed_once_and_text_stays_text(visit, start, tmp_path):
    (tmp_path / "visa.rules").write_text(VISA, "utf-8")
    page = visit(start(tmp_path / "visa.rules"))
    assert heading(page) == "Where do you <b>live</b>?"
    press(page, *"Frnace", "Enter")
    assert "did you mean 'france'?" in page.inner_text("[role=alert]").lower()
    page.locator("[name=text]").fill("\"><img src=x> O'Brien")
    click(page, "Continue")
    assert page.get_by_role("alert").is_visible()
    click(page, "Continue")
    page.get_by_role("combobox").select_option(label="00501")
    click(page, "Continue")
    assert outcomes(page) == ["Fee: 19.99"]
    assert "\"><img src=x> O'Brien" in page.inner_text("table") and not page.locator("img").count()


def test_a_date_has_its_own_control_and_an_amount_keeps_its_places(visit, start, tmp_path):
    (tmp_path / "claim.rules").write_text("""
        input loss.day: 2020-01-01..2030-12-31
        input price: 0..1000 places=2
        output due: date = add_years(loss.day, 1)
        output pay: number places=2 = price * 2
    """)
    page = visit(start(tmp_path / "claim.rules"))
    assert heading(page) == "Loss day?"
    assert page.inner_text("#hint") == "A date from 1 January 2020 to 31 December 2030."
    press(page, *"01012019", "Enter")
    assert "is outside" in page.inner_text("[role=alert]")
    page.locator("[type=date]").fill("2024-02-29")
    click(page, "Continue")
    press(page, *"19.95", "Enter")
    assert outcomes(page) == ["Due: 28 February 2025", "Pay: 39.90"]
    click(page, "Change: Loss day")
    assert page.locator("[type=date]").input_value() == "2024-02-29"
    click(page, "I don’t know")
    assert outcomes(page)[0] == "Due: cannot be decided"


def test_a_list_is_counted_and_asked_item_by_item_or_else_ticked(visit, claim):
    page, headings = visit(claim), []
    typed = {"Which lines": "2", "item 1": "19.9", "item 2": "250", "the cap": "100"}
    while "allergies" not in (asked := heading(page)):
        headings.append(asked)
        press(page, *next(keys for words, keys in typed.items() if words in asked), "Enter")
    assert headings[0] == "Which lines are on the claim?"
    assert "Lines, item 2: What did it cost?" in headings
    page.get_by_label("penicillin").check()
    page.get_by_label("None").check()
    click(page, "Continue")
    assert "cannot go with" in page.inner_text("[role=alert]")
    page.get_by_label("None").uncheck()
    page.get_by_role("textbox").fill("latex\nO'Brien, J")
    click(page, "Continue")
    click(page, "Continue")
    assert outcomes(page) == ["Total: 119.90", "Lines allowed: 2 items", "Reasons: allergy, dear"]
    assert "Item 2: 100.00" in page.locator(".outcome").nth(1).inner_text()
    assert "penicillin, latex, O'Brien, J" in page.inner_text("table")
    click(page, "Change: Which allergies")
    assert page.get_by_label("penicillin").is_checked()
    page.get_by_label("penicillin").uncheck()
    page.get_by_role("textbox").fill("")
    page.get_by_label("None").check()
    click(page, "Continue")
    click(page, "Change: Which lines")
    page.get_by_role("textbox").fill("1")
    click(page, "Continue")
    assert outcomes(page) == ["Total: 19.90", "Lines allowed: 1 item", "Reasons: None"]
    assert "item 2" not in page.inner_text("table")
    click(page, "Change: Lines, item 1")
    click(page, "I don’t know")
    assert "Lines, item 1: What did it cost?" in page.locator(".outcome").first.inner_text()


def test_an_unknown_with_nothing_missing_names_its_cause(visit, start, tmp_path):
    (tmp_path / "share.rules").write_text("output share = 100 / guests")
    page = visit(start(tmp_path / "share.rules"))
    press(page, "0", "Enter")
    assert outcomes(page) == ["Share: cannot be decided"]
    assert "100 / guests" in page.inner_text(".outcome")


def test_rules_with_no_output_offer_their_goals(visit, start, tmp_path):
    text = "input fever: bool\ninput flu: bool\nprior flu p=0.2\nif fever then flu p=0.6"
    (tmp_path / "flu.rules").write_text(text)
    page = visit(start(tmp_path / "flu.rules"), "?goal=flu")
    with page.expect_navigation():
        page.get_by_role("link", name="Flu").click()
    press(page, "Space", "Enter")
    assert outcomes(page) == ["Flu: Yes (60% probable)"]


def test_a_converted_model_is_worded_plainly_and_keeps_a_texts_values_to_itself(
    visit, start, tmp_path
):
    (tmp_path / "loan.rules").write_text("""
        input ApplicantData.ZipCode: text
        output MonthlyFee = (if ApplicantData.ZipCode in {"00501", "90210"} then 0 else 1000 / 3)
    """)
    page = visit(start(tmp_path / "loan.rules"))
    assert heading(page) == "Applicant data zip code?"
    assert "90210" not in page.locator("fieldset").inner_html()
    press(page, "7", "Enter")
    assert outcomes(page) == ["Monthly fee: 333.333"]
