%% SPDX-License-Identifier: BSD-2-Clause
%% erl -run scenes SCENE [SECONDS [ARGUMENT]]
-module(scenes).
-export([shares/1, names/1, sleep/1, ladder/0, deep/1, reload/1, timed/0]).
-export([half/2, three_tenths/2, one_fifth/2, rung3/1, spin/1, 'größe'/1, in_c/2, dirty/2]).

now_s() -> os:perf_counter(microsecond) / 1.0e6.

number(Text) -> element(1, string:to_float(Text ++ ".0")).

%% Each round waits for a division, so where a loop lies in memory does not change its speed.
half(Value, 0) -> Value;
half(Value, Count) -> half((Value * Value + 1) rem 65521, Count - 1).

three_tenths(Value, 0) -> Value;
three_tenths(Value, Count) -> three_tenths((Value * Value + 2) rem 65521, Count - 1).

one_fifth(Value, 0) -> Value;
one_fifth(Value, Count) -> one_fifth((Value * Value + 3) rem 65521, Count - 1).

cpu_seconds() -> element(1, statistics(runtime)) / 1000.

%% The three do the same work, so their shares are those of their rounds. A turn spans several
%% samples, which leaves less to chance.
burn(End) ->
    Rounds = 200000 + rand:uniform(200000),
    Sum = half(1, 5 * Rounds) + three_tenths(1, 3 * Rounds) + one_fifth(1, 2 * Rounds),
    case cpu_seconds() < End of
        true -> burn(End);
        false -> Sum
    end.

shares([Seconds]) ->
    burn(cpu_seconds() + number(Seconds)),
    halt().

spin(Seconds) -> spin_until(cpu_seconds() + Seconds) + 1.

spin_until(End) ->
    half(1, 100000),
    case cpu_seconds() < End of
        true -> spin_until(End);
        false -> 0
    end.

%% Prints the caller's callers, outermost first.
tell() ->
    erlang:system_flag(backtrace_depth, 64),
    {_, [_, _ | Frames]} = process_info(self(), current_stacktrace),
    Texts = [
        io_lib:format("[\"~ts:~ts/~w\",\"~ts\",~w]", [M, F, A, file(Place), line(Place)])
     || {M, F, A, Place} <- lists:reverse(Frames)
    ],
    io:put_chars(unicode:characters_to_binary(["[", lists:join(",", Texts), "]\n"])),
    1.

file(Place) -> proplists:get_value(file, Place, "").
line(Place) -> proplists:get_value(line, Place, 0).

'größe'(Last) ->
    try
        Last() + 1
    catch
        error:badarg -> 0
    end.

descend(0, Last) -> ?MODULE:'größe'(Last) + 1;
descend(Depth, Last) -> descend(Depth - 1, Last) + 1.

scene(Last) ->
    io:setopts([{encoding, unicode}]),
    Lists = [lists:map(fun(Depth) -> descend(Depth, Last) + 1 end, Depths) || Depths <- [[3]]],
    length(Lists).

%% The second argument names work in a built-in function.
names([Seconds | Kind]) ->
    Long = lists:seq(1, 200),
    Work =
        case Kind of
            [] -> fun spin/1;
            ["bif"] -> fun(Time) -> repeat(fun() -> erlang:md5(<<0:80000>>) end, Time) end;
            ["dirty"] -> fun(Time) -> repeat(fun() -> erts_debug:dirty_cpu(copy, Long) end, Time) end;
            ["garbage"] -> fun(Time) -> repeat(fun erlang:garbage_collect/0, Time) end
        end,
    scene(fun() -> Work(number(Seconds)) + tell() + 1 end),
    halt().

repeat(Action, Seconds) -> repeat_until(Action, cpu_seconds() + Seconds) + 1.

repeat_until(Action, End) ->
    [Action() || _ <- lists:seq(1, 100)],
    case cpu_seconds() < End of
        true -> repeat_until(Action, End);
        false -> 0
    end.

%% tests/workloads/nif.c takes their place. They spin, or else sleep, for that long.
in_c(_, _) -> erlang:nif_error(not_loaded).
dirty(_, _) -> erlang:nif_error(not_loaded).

sleep([Seconds, Library, How, Function]) ->
    Name = list_to_atom(Function),
    ok = erlang:load_nif(Library, 0),
    scene(fun() ->
        tell(),
        receive after 100 -> ok end,
        ?MODULE:Name(float(number(Seconds)), list_to_atom(How)) + 1
    end),
    halt().

%% Tiny functions, so that most samples are at the start or the end of one.
rung0(Value) -> rung1(Value) + 1.
rung1(Value) -> rung2(Value, fun ?MODULE:rung3/1) + rung2(Value + 1, fun ?MODULE:rung3/1) * Value.
rung2(Value, Next) -> Next(Value) + 1.
rung3(Value) -> element(1, rung4(Value, {Value, Value}, [Value])) + 1.

rung4(Value, Pair, List) ->
    case Value band 1 of
        0 -> {rung5(Value) + tuple_size(Pair) + length(List)};
        1 -> {rung5(Value) * 2}
    end.

rung5(Value) -> maps:get(key, rung6(Value)) + 1.
rung6(Value) -> #{key => Value band 255}.

climb(Value) ->
    rung0(Value),
    climb((Value + 1) band 65535).

ladder() ->
    io:put_chars("ready\n"),
    climb(0) + 1.

deep([Seconds]) ->
    descend(20000, fun() -> spin(number(Seconds)) + 1 end),
    halt().

%% Each module takes the place of one that has been purged. Its number chooses its work.
reload([Seconds]) -> reload(0, cpu_seconds() + number(Seconds)).

reload(Number, End) ->
    Name = list_to_atom("job_" ++ integer_to_list(Number)),
    Source = "run(Next) -> Next() + 1.",
    {ok, Tokens, _} = erl_scan:string(Source),
    {ok, Function} = erl_parse:parse_form(Tokens),
    Forms = [{attribute, 1, module, Name}, {attribute, 1, export, [{run, 1}]}, Function],
    {ok, Name, Code} = compile:forms(Forms),
    {module, Name} = code:load_binary(Name, "", Code),
    Burn = element(Number rem 3 + 1, {fun half/2, fun three_tenths/2, fun one_fifth/2}),
    Name:run(fun() -> Burn(1, 4000000) + 1 end),
    code:delete(Name),
    code:purge(Name),
    case cpu_seconds() < End of
        true -> reload(Number + 1, End);
        false -> halt()
    end.

%% For each line of input, parses and prints a module, and says how long that took.
timed() ->
    Text = lists:append(lists:duplicate(100, "f(X, [H | T]) -> g({X, #{a => H + 1}}, T);")) ++ "f(_, _) -> 0.",
    timed(Text).

timed(Text) ->
    case io:get_line("") of
        eof -> halt();
        _ -> ok
    end,
    Start = now_s(),
    [erl_pp:form(element(2, erl_parse:parse_form(element(2, erl_scan:string(Text))))) || _ <- lists:seq(1, 20)],
    io:format("~w~n", [now_s() - Start]),
    timed(Text).
