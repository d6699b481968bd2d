// SPDX-License-Identifier: BSD-2-Clause
/* templates SECONDS: indexes made-up text through layers of templates, most of which are inlined.
 */
#include <algorithm>
#include <deque>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <numeric>
#include <sstream>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "work.h"

namespace text
{

using Token = std::variant<long, std::string>;

template <int Rounds> inline uint64_t scramble(uint64_t value)
{
	if constexpr (Rounds == 0)
		return value;
	else
		return scramble<Rounds - 1>((value ^ (value >> 29)) * 6364136223846793005 + Rounds);
}

template <typename Map> class Index
{
      public:
	void add(const typename Map::key_type &key)
	{
		counts[key]++;
	}

	template <typename Weigh> __attribute__((noinline)) size_t rank(Weigh weigh) const
	{
		std::deque<std::pair<typename Map::key_type, size_t>> rows(counts.begin(),
									   counts.end());

		std::stable_sort(rows.begin(), rows.end(),
				 [](const auto &a, const auto &b) { return a.second > b.second; });
		return std::accumulate(
			rows.begin(), rows.end(), size_t{},
			[&](size_t sum, const auto &row) { return sum * 3 + weigh(row.first); });
	}

      private:
	Map counts;
};

FRAME std::string invent(uint64_t seed)
{
	std::string page;

	for (uint64_t i = 0; i < 500; i++) {
		const uint64_t value = scramble<6>(seed + i);

		if (value & 64)
			page += std::to_string(value % 997);
		else
			page.append(1 + value % 5, static_cast<char>('a' + value % 26));
		page += ' ';
	}
	return page;
}

FRAME std::vector<Token> split(const std::string &page)
{
	using Words = std::istream_iterator<std::string>;
	const auto classify = [](const std::string &word) -> Token {
		if (std::all_of(word.begin(), word.end(), [](char c) { return c <= '9'; }))
			return std::stol(word);
		return word;
	};
	std::istringstream stream(page);
	std::vector<Token> tokens;

	std::transform(Words(stream), Words(), std::back_inserter(tokens), classify);
	return tokens;
}

FRAME size_t digest(const std::vector<Token> &tokens)
{
	Index<std::map<long, size_t>> numbers;
	auto words = std::make_shared<Index<std::unordered_map<std::string, size_t>>>();
	const std::function<size_t(long)> weigh = [](long number) { return scramble<3>(number); };

	for (const Token &token : tokens) {
		if (const long *number = std::get_if<long>(&token))
			numbers.add(*number);
		else
			words->add(std::get<std::string>(token));
	}
	return numbers.rank(weigh) + words->rank(std::hash<std::string>());
}

} // namespace text

int main(int argc, char **argv)
{
	size_t state = 1;

	try {
		FOR_SECONDS(argument(argc, argv, 1, 1))
			state += text::digest(text::split(text::invent(state)));
	} catch (const std::exception &error) {
		fprintf(stderr, "%s\n", error.what());
		return 1;
	}
	return 0;
}
