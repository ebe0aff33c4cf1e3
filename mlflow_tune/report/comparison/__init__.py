"""The comparison as a page: `page.comparison_page` is the way in."""
