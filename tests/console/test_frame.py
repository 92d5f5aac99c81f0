"""What every screen shares."""


def test_the_styles_come_from_the_server_itself(console, embedded):
    page = console(embedded)
    assert "--paper" in page.goto("/static/console.css").text()
