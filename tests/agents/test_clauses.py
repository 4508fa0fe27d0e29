import pytest

from orchestrator_agents.guided.clauses import clauses


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("How many boats are in Oban and how many in Mull?", "How many boats are in Oban?|How many boats are in Mull?"),
        ("Give me the rent for May and for June, and the gap.", "the rent for May|the rent for June|the gap"),
        ("What was paid by Ann? By Bo?", "What was paid by Ann?|What was paid by Bo"),
        ("What is the price and the weight of Tea?", "What is the price of Tea?|the weight of Tea"),
        ("For each of Oban, Mull and Skye, what is the rent?", "what is the rent for each of Oban, Mull and Skye?"),
        ("Count the boats between 5 and 9 metres", "Count the boats between 5 and 9 metres"),
        ("Count boats from the UK and the USA", "Count boats from the UK and the USA"),
        ("Count the boats and email the clerk", "Count the boats|email the clerk"),
        ("COUNT THE BOATS; WHO SIGNS?", "count the boats|who signs?"),
        ("Sorry to bother you, but who signs? Two decimals please.", "who signs?"),
        ("A guest has left. Could you tell me who keeps the key?", "~A guest has left.|who keeps the key?"),
        ("late boats - how many, total owed", "~late boats|how many?|total owed"),
        ("For the board I need the rent and the tax.", "~For the board|the rent|the tax"),
        ("A guest wants to know who signs. When?", "~A guest wants to know|who signs?|When?"),
        (
            "Which boat, by name, has the most berths, and who signs?",
            "Which boat, by name, has the most berths?|who signs?",
        ),
        ("Count the red boats and the blue boats", "Count the red boats|Count the blue boats"),
        ("How many boats in Oban, and how much to paint them?", "How many boats in Oban?|how much to paint them"),
        ("The rent is due.", "The rent is due."),
        ("在2013年，谁没有来？有多少船，谁签字？", "在2013年，谁没有来？|有多少船|谁签字？"),
    ],
)
def test_a_request_is_cut_into_whole_clauses(request_, expected):
    assert "|".join("~" * (not clause.asks) + clause.text for clause in clauses(request_)) == expected
