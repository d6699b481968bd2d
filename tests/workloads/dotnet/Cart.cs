// SPDX-License-Identifier: BSD-2-Clause
using System;
using System.Collections.Generic;
using System.Linq;
using System.Linq.Expressions;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Shop;

/// One chain of calls through each kind of method, which ends in a given action.
class Cart : IDisposable
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    readonly Action last;

    class Shelf<T>
    {
        [MethodImpl(Apart)]
        public static void Größe<U>(Action next)
        {
            Span<long> room = stackalloc long[(int)(Work.Sink & 7) + 100];

            next();
            Work.Sink += room[3];
        }
    }

    struct Price { public long Cents; }

    [MethodImpl(Apart)]
    Cart(Action last)
    {
        this.last = last;
        ((IDisposable)this).Dispose();
        Work.Sink++;
    }

    public static void Run(Action last) => Work.Sink += new Cart(last).GetHashCode();

    [MethodImpl(Apart)]
    void IDisposable.Dispose() => Work.Sink += LoadAsync().Result;

    [MethodImpl(Apart)]
    async Task<int> LoadAsync()
    {
        Func<Task<int>> count = async () =>
        {
            await Task.CompletedTask;
            return Items().Single(item => item > 0) + 1;
        };

        return await count() + 1;
    }

    IEnumerable<int> Items()
    {
        [MethodImpl(Apart)]
        int Count() => Total + 1;

        yield return Count();
    }

    int Total
    {
        [MethodImpl(Apart)]
        get
        {
            // The framework has no code for a list of this type, so the JIT compiles its methods.
            new List<Price> { new Price { Cents = 1 } }.ForEach(price => Work.Sink += Loop(next => next() + 1));
            return 1;
        }
    }

    /// By its last round, optimised code has replaced the running method. It is one line, since a
    /// backtrace of .NET 9 gives such code its method's first.
    [MethodImpl(Apart)]
    int Loop(Expression<Func<Func<int>, int>> call)
    { for (int i = 0; i <= 100000; i++) Work.Sink += i < 100000 ? i : call.Compile()(Finish); return 1; }

    [MethodImpl(Apart)]
    int Finish()
    {
        Shelf<Price>.Größe<string>(last);
        return 1;
    }
}

/// Tiny methods, so that most samples are in a prologue, an epilogue or a stub.
static class Ladder
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    interface IRung { long Rung4(long value); }

    class Even : IRung { [MethodImpl(Apart)] public long Rung4(long value) => Rung5(value) + 1; }

    class Odd : IRung { [MethodImpl(Apart)] public long Rung4(long value) => Rung5(value) + 2; }

    static readonly IRung[] rungs = [new Even(), new Odd(), new Even(), new Odd()];
    static readonly object[] shelf = new object[1];
    static readonly Func<long, long> third = Rung3;

    [MethodImpl(Apart)]
    static long Rung0(long value) => Rung1(value) + 1;

    /// This one has saved registers.
    [MethodImpl(Apart)]
    static long Rung1(long value) => Rung2(value) * value + Rung2(value + 1) * (value ^ 5);

    [MethodImpl(Apart)]
    static long Rung2(long value) => third(value) + 1;

    [MethodImpl(Apart)]
    static long Rung3(long value) => rungs[value & 3].Rung4(value) + 1;

    [MethodImpl(Apart)]
    static long Rung5(long value)
    {
        Span<long> room = stackalloc long[(int)(value & 1) + 1];

        try
        {
            return Rung6(value) + room[0];
        }
        finally
        {
            shelf[0] = rungs;
        }
    }

    [MethodImpl(Apart)]
    static long Rung6(long value)
    {
        if (Program.Seconds > 0 && value % 4096 == 0) throw new InvalidOperationException();
        return Rung7(value) + 1;
    }

    [MethodImpl(Apart)]
    static long Rung7(long value) => value * 3;

    public static void Run()
    {
        for (long value = 1; ; value++)
        {
            try
            {
                Work.Sink += Rung0(value);
            }
            catch (InvalidOperationException)
            {
                Work.Sink++;
            }
            if (value == 3000000) Console.WriteLine("ready");
        }
    }
}
