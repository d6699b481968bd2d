// SPDX-License-Identifier: BSD-2-Clause
using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json;

namespace Shop;

/// Scenes.dll SCENE [SECONDS] [ARGUMENT]
static class Program
{
    public static double Seconds;
    public static string Argument;

    static void Main(string[] arguments)
    {
        Seconds = arguments.Length > 1 ? double.Parse(arguments[1]) : 0;
        Argument = arguments.Length > 2 ? arguments[2] : "";
        switch (arguments[0])
        {
            case "shares": Shares.Run(); break;
            case "ladder": Ladder.Run(); break;
            case "names": Cart.Run(Work.SpinAndTell); break;
            case "sleep": Cart.Run(Work.TellAndSleep); break;
            case "native": Native.Run(); break;
            case "dynamic": Reuse.DynamicMethods(); break;
            case "plugins": Reuse.Plugins(); break;
            case "timed": Timed.Run(); break;
            case "pdb": OffsetsAsLines.Write(Argument); break;
            default: throw new ArgumentException(arguments[0]);
        }
    }
}

public static class Work
{
    public static long Sink;

    [DllImport("libc")]
    static extern int clock_gettime(int clock, long[] time);

    public static double CpuSeconds()
    {
        var time = new long[2];

        clock_gettime(3, time);
        return time[0] + time[1] / 1e9;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Spin(double seconds)
    {
        for (double end = CpuSeconds() + seconds; CpuSeconds() < end;)
            for (int i = 0; i < 50000; i++) Sink = Sink * 31 + i;
    }

    /// Prints the file and line of each frame outside the caller, outermost first.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Tell()
    {
        var frames = new StackTrace(2, true).GetFrames().Where(f => f.GetFileName() != null);

        Console.WriteLine(JsonSerializer.Serialize(
            frames.Reverse().Select(f => new object[] { f.GetFileName(), f.GetFileLineNumber() })));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void SpinAndTell()
    {
        Spin(Program.Seconds);
        Tell();
        Sink++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void TellAndSleep()
    {
        Tell();
        System.Threading.Thread.Sleep(-1);
        Sink++;
    }
}

/// Prints how much CPU time each of three methods has had.
static class Shares
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Half(long value, int count)
    {
        for (int i = 0; i < count; i++) value = value * 31 + 1;
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long ThreeTenths(long value, int count)
    {
        for (int i = 0; i < count; i++) value = value * 31 + 2;
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long OneFifth(long value, int count)
    {
        for (int i = 0; i < count; i++) value = value * 31 + 3;
        return value;
    }

    static double Burn(Func<long, int, long> task, double seconds)
    {
        double start = Work.CpuSeconds(), now = start;

        for (; now < start + seconds; now = Work.CpuSeconds()) Work.Sink = task(Work.Sink, 100000);
        return now - start;
    }

    public static void Run()
    {
        double[] spent = new double[3];
        var chance = new Random(1);

        while (spent.Sum() < Program.Seconds)
        {
            double turn = 0.02 + 0.04 * chance.NextDouble();

            spent[0] += Burn(Half, 0.5 * turn);
            spent[1] += Burn(ThreeTenths, 0.3 * turn);
            spent[2] += Burn(OneFifth, 0.2 * turn);
        }
        Console.WriteLine(JsonSerializer.Serialize(spent));
    }
}

/// C's qsort() calls back.
static unsafe class Native
{
    [DllImport("libc")]
    static extern void qsort(int* items, nint count, nint size,
                             delegate* unmanaged<int*, int*, int> compare);

    [UnmanagedCallersOnly]
    static int Compare(int* left, int* right)
    {
        Work.Spin(Program.Seconds);
        return *left - *right;
    }

    public static void Run()
    {
        int* items = stackalloc[] { 2, 1 };

        qsort(items, 2, sizeof(int), &Compare);
        Work.Sink += items[0];
    }
}

/// For each line of input, makes and parses some JSON and prints how long that took.
static class Timed
{
    record Item(int Id, string Name, double[] Prices);

    public static void Run()
    {
        var items = Enumerable.Range(0, 200).Select(i => new Item(i, $"item {i}", [i, 0.5])).ToList();

        while (Console.ReadLine() != null)
        {
            var clock = Stopwatch.StartNew();

            for (int i = 0; i < 100; i++)
                Work.Sink += JsonSerializer.Deserialize<Item[]>(JsonSerializer.Serialize(items))
                    .OrderBy(item => item.Name).First().Id;
            Console.WriteLine(clock.Elapsed.TotalSeconds);
        }
    }
}
