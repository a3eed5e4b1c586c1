def test_an_earlier_text_comes_back(author, space):
    first = space.file.read().text
    space.file.save(first + "# More\n", first, "owner")
    page = author.open("heart/history")
    assert "Edited" in page.inner_text("main")
    author.check_access()
    assert len(space.tables.read(space.tables.in_use, space.open_base().rules).cases) == 303
