// SPDX-License-Identifier: BSD-2-Clause
using System;
using System.Collections.Immutable;
using System.IO;
using System.Linq;
using System.Reflection.Emit;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

namespace Shop;

/// Makes and frees code again and again. The thread's name says which method is running.
static class Reuse
{
    static void Repeat(Action<int> once)
    {
        double end = Work.CpuSeconds() + Program.Seconds;

        for (int number = 0; Work.CpuSeconds() < end; number++)
        {
            File.WriteAllText("/proc/thread-self/comm", $"Job{number % 100:00}");
            once(number % 100);
            for (int i = 0; i < 3; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
    }

    static void Pause() => Work.Spin(0.01);

    public static void DynamicMethods() => Repeat(number =>
    {
        var method = new DynamicMethod($"Job{number:00}", typeof(int), [typeof(Action)]);
        var code = method.GetILGenerator();

        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Callvirt, typeof(Action).GetMethod("Invoke"));
        code.Emit(OpCodes.Ldc_I4_1);
        code.Emit(OpCodes.Ret);
        method.CreateDelegate<Func<Action, int>>()(Pause);
    });

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int JobXX(Action next)
    {
        next();
        return 1;
    }

    /// Each is this assembly, but with another name for that method, and so another hash.
    public static void Plugins() => Repeat(number =>
    {
        byte[] file = File.ReadAllBytes(typeof(Reuse).Assembly.Location);
        string name = $"Job{number:00}";
        var context = new AssemblyLoadContext(null, isCollectible: true);
        byte[] old = System.Text.Encoding.ASCII.GetBytes(nameof(JobXX));

        System.Text.Encoding.ASCII.GetBytes(name).CopyTo(file, file.AsSpan().IndexOf(old));
        file[BitConverter.ToInt32(file, 0x3c) + 8] = (byte)number;
        context.LoadFromStream(new MemoryStream(file)).GetType(typeof(Reuse).FullName)
            .GetMethod(name).CreateDelegate<Func<Action, int>>()(Pause);
        context.Unload();
    });
}

/// The framework has no PDBs. This makes one up, in which IL offset N is line N + 1.
static class OffsetsAsLines
{
    public static void Write(string assembly)
    {
        using var image = new PEReader(File.OpenRead(assembly));
        var tables = image.GetMetadataReader();
        var entry = image.ReadDebugDirectory().First(each => each.IsPortableCodeView);
        var id = new BlobContentId(image.ReadCodeViewDebugDirectoryData(entry).Guid, entry.Stamp);
        var pdb = new MetadataBuilder();
        var document = pdb.AddDocument(pdb.GetOrAddDocumentName("/made/up.cs"), default, default, default);

        foreach (var method in tables.MethodDefinitions)
        {
            int address = tables.GetMethodDefinition(method).RelativeVirtualAddress;
            int size = address == 0 ? 0 : image.GetMethodBody(address).GetILBytes().Length;
            var points = new BlobBuilder();

            // A point is a step, an extent in lines and columns, and a line and a column.
            points.WriteBytes(new byte[] { 0, 0, 0, 1, 1, 1 });
            for (int offset = 1; offset < size; offset++) points.WriteBytes(new byte[] { 1, 0, 1, 2, 0 });
            pdb.AddMethodDebugInformation(document, pdb.GetOrAddBlob(points));
        }

        var rows = Enumerable.Range(0, 64).Select(i => i < 0x2d ? tables.GetTableRowCount((TableIndex)i) : 0);
        var file = new BlobBuilder();

        new PortablePdbBuilder(pdb, rows.ToImmutableArray(), default, _ => id).Serialize(file);
        File.WriteAllBytes(Path.ChangeExtension(assembly, "pdb"), file.ToArray());
    }
}
