"""From a posterior to figures and one offline HTML page."""
