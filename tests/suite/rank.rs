//! Median, rank, minimum and maximum filters, against their definition.

use firnace::half::{bf16, f16};
use firnace::ndarray::{Array1, ArrayD, ArrayViewD, Axis, IxDyn, array, s};
use firnace::reference::rank_filter;
use firnace::unstable::{self, DeviceProperties, peak_memory};
use firnace::{
    Device, DeviceBuffer, DeviceKind, Edge, Error, PlanNd, Rank, RankFilter, Ranked, Scaling,
};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::common::{devices, fast_devices, gpus, noise, property};

/// Random bits, with plateaus, the ends of the type's range, and infinities. NaNs are left in only if asked for.
fn samples<E: Ranked>(shape: &[usize], seed: u64, has_nans: bool) -> ArrayD<E> {
    let (len, bytes) = (shape.iter().product(), size_of::<E>());
    let of_bits = |bits: u64| {
        bytemuck::pod_read_unaligned::<E>(&(bits >> (64 - 8 * bytes)).to_le_bytes()[..bytes])
    };
    let special = [
        0,
        1 << 63,
        u64::MAX,
        u64::MAX >> 1,
        0x7ff << 52,
        0xfff << 52,
        0xff << 55,
        0x1ff << 55,
        0x1f << 58,
    ];
    let mut latest = of_bits(0);
    let values = noise::<f64>(len, seed).into_iter().map(|draw| {
        let bits = draw.to_bits().wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let value = match (bits >> 8) % 16 {
            0..=2 => latest,
            3 => of_bits(special[(bits >> 16) as usize % special.len()]),
            _ => of_bits(bits ^ bits << 29),
        };
        // A window of many NaNs tells less than one of few.
        let keeps = !is_nan(value) || (has_nans && (bits >> 24) % 4 == 0);
        latest = if keeps { value } else { latest };
        latest
    });
    ArrayD::from_shape_vec(shape, values.collect()).unwrap()
}

fn is_nan<E: PartialOrd>(value: E) -> bool {
    value.partial_cmp(&value).is_none()
}

#[track_caller]
fn assert_same<E: Ranked>(
    found: ArrayViewD<'_, E>,
    expected: ArrayViewD<'_, E>,
    context: impl std::fmt::Display,
) {
    assert_eq!(found.shape(), expected.shape(), "{context}");
    for ((index, &found), &expected) in found.indexed_iter().zip(expected) {
        assert!(
            found == expected || (is_nan(found) && is_nan(expected)),
            "{context}: at {index:?}, {found:?} for {expected:?}"
        );
    }
}

/// A window with an axis for each of the array's.
#[derive(Clone, Debug)]
struct Case<E> {
    footprint: ArrayD<bool>,
    origins: Vec<isize>,
    rank: usize,
    edge: Edge<E>,
    omits_nan: bool,
}

impl<E: Ranked + Default> Case<E> {
    fn median(size: &[usize]) -> Self {
        let (footprint, origins) = (ArrayD::from_elem(size, true), vec![0; size.len()]);
        Self {
            rank: footprint.len() / 2,
            footprint,
            origins,
            edge: Edge::Reflect,
            omits_nan: false,
        }
    }

    fn maximum(size: &[usize]) -> Self {
        Self { rank: size.iter().product::<usize>() - 1, ..Self::median(size) }
    }

    fn filter(&self) -> RankFilter<E> {
        let filter =
            RankFilter::with_footprint(Rank::Index(self.rank as isize), self.footprint.view())
                .unwrap();
        let filter = filter.centered(&self.origins).edge(self.edge);
        if self.omits_nan { filter.omit_nan() } else { filter }
    }

    fn plan(&self, device: &Device) -> PlanNd<E> {
        self.filter().plan(&(0..self.origins.len()).map(Axis).collect::<Vec<_>>(), device).unwrap()
    }

    fn expected(&self, input: ArrayViewD<'_, E>) -> ArrayD<E> {
        rank_filter(
            input,
            (self.footprint.view(), &self.origins),
            self.rank,
            self.edge,
            self.omits_nan,
        )
    }

    /// A GPU must take the `kernel`, unless that is empty.
    #[track_caller]
    fn check(&self, devices: &[Device], input: ArrayViewD<'_, E>, kernel: &str) {
        let expected = self.expected(input.view());
        for device in devices {
            let plan = self.plan(device);
            let how = plan.explain(input.shape()).unwrap();
            assert!(device.kind() == DeviceKind::Cpu || how.to_string().contains(kernel), "{how}");
            let context = format!("{:?} of {:?}, {how}", self.footprint.shape(), input.shape());
            assert_same(plan.apply(input.view()).unwrap().view(), expected.view(), context);
        }
    }
}

fn edge<E: Ranked>(seed: u64) -> Edge<E> {
    let fill = Edge::Constant(samples(&[3], seed, true)[2]);
    [Edge::Zero, fill, Edge::Nearest, Edge::Reflect, Edge::Mirror, Edge::Wrap][seed as usize % 6]
}

fn any_window_on_any_layout<E: Ranked + Default>() {
    let axes = vec((1..=9_usize, prop_oneof![Just(1), 1..=6_usize], any::<usize>()), 1..=4);
    let strategy = (axes, 0..4_usize, any::<[bool; 4]>(), any::<u64>());
    property(60, strategy, |(axes, rank, [is_box, has_nans, omits_nan, is_turned], seed)| {
        let longer = if axes.len() < 3 { 5 } else { 1 };
        let shape: Vec<_> = axes
            .iter()
            .map(|axis| (axis.0 * longer).saturating_sub(axis.2 % longer).max(1))
            .collect();
        let size: Vec<_> = axes.iter().map(|axis| axis.1).collect();
        let mut footprint =
            samples::<u8>(&size, seed / 7, false).mapv(|byte| is_box || byte % 3 > 0);
        footprint.as_slice_mut().unwrap()[0] |= true;
        let count = footprint.iter().filter(|&&cell| cell).count();
        let case = Case::<E> {
            footprint,
            origins: axes
                .iter()
                .map(|&(_, len, draw)| (draw / 5 % len) as isize - len as isize / 2)
                .collect(),
            rank: [0, count - 1, count / 2, seed as usize % count][rank],
            edge: edge(seed / 3),
            omits_nan,
        };
        let stored: Vec<_> = if is_turned { shape.iter().rev().copied().collect() } else { shape };
        let input = samples::<E>(&stored, seed, has_nans);
        case.check(&devices(), if is_turned { input.t() } else { input.view() }, "");
    });
}

macro_rules! types {
    ($($type:ident)*) => {
        mod any_window_on_any_layout {
            use super::{bf16, f16};

            $(
                #[test]
                fn $type() {
                    super::any_window_on_any_layout::<$type>();
                }
            )*
        }
    };
}

types!(u8 i8 u16 i16 u32 i32 u64 i64 f16 bf16 f32 f64);

#[test]
fn each_network_takes_several_tiles_with_channels_and_nans() {
    fn check<E: Ranked + Default>(size: &[usize], shape: &[usize], kernel: &str) {
        for seed in [size[0] as u64, size[0] as u64 + 3] {
            let case = Case::<E> { edge: edge(seed), ..Case::median(size) };
            case.check(&devices(), samples(shape, seed, seed % 2 == 0).view(), kernel);
        }
    }
    for len in [3, 5, 7, 9, 11] {
        check::<f32>(&[len], &[9000], "networks");
        check::<i64>(&[len, 1], &[70, 40], "networks");
    }
    for len in 3..=9 {
        check::<f32>(&[len, len], &[45, 170], "networks");
        check::<u8>(&[len, len, 1], &[20, 40, 3], "networks");
        check::<f64>(&[1, len, len], &[5, 14, 19], if len < 7 { "networks" } else { "select" });
    }
    fn extremes<E: Ranked + Default>(shape: &[usize]) {
        for (rank, omits_nan) in [(0, false), (8, false), (8, true)] {
            let case =
                Case::<E> { rank, omits_nan, edge: edge(rank as u64), ..Case::median(&[3, 3]) };
            case.check(&devices(), samples(shape, 1, true).view(), "networks");
        }
    }
    extremes::<f32>(&[45, 170]);
    extremes::<f64>(&[40, 70]);
    extremes::<i8>(&[40, 256]);
    check::<f16>(&[3, 3, 3], &[11, 12, 40], "networks");
    check::<f64>(&[3, 3, 3], &[6, 7, 30], "networks");
}

#[test]
fn a_small_card_takes_rounds_of_outputs_and_long_runs() {
    let tiny = [unstable::simulator_with(DeviceProperties {
        multiprocessors: 1,
        ..DeviceProperties::H100
    })];
    for (seed, (size, shape)) in (0..).zip([
        ([1, 21], [3, 2100]),
        ([6, 5], [70, 50]),
        ([30, 20], [40, 9]),
        ([50, 50], [30, 2]),
    ]) {
        let case = Case::<f32> { omits_nan: seed < 2, edge: edge(seed + 1), ..Case::median(&size) };
        case.check(&tiny, samples(&shape, seed, seed != 3).view(), "select");
    }
    let rows = Case::<u8>::maximum(&[1, 60]);
    for case in
        [rows.clone(), Case::maximum(&[31, 1]), Case::maximum(&[27, 28]), Case { rank: 0, ..rows }]
    {
        let mut input = samples::<u8>(&[120, 250], 1, false);
        input.mapv_inplace(|byte| if byte % 64 == 0 { byte } else { 128 + byte / 32 });
        case.check(&tiny, input.view(), "maximum");
    }
}

#[test]
fn select_takes_every_number_of_words_and_of_threads() {
    for (seed, len) in
        (0..).zip([17, 33, 34, 66, 98, 130, 162, 225, 226, 500, 1000, 2100, 4200, 8200, 17_000])
    {
        let case = Case::<f32> {
            rank: len / 3,
            edge: edge(seed),
            omits_nan: true,
            ..Case::median(&[1, len])
        };
        let samples = samples(&[2, if len < 600 { 280 } else { 9 }], seed, seed % 2 == 0);
        case.check(&devices(), samples.view(), "select");
    }
    Case::<u16>::median(&[15, 15]).check(&devices(), samples(&[70, 11], 1, false).view(), "select");
    Case::<f64>::median(&[4, 21, 1]).check(
        &devices(),
        samples(&[9, 40, 3], 2, true).view(),
        "select",
    );
}

#[test]
fn the_largest_window_fits_the_smallest_card() {
    let cards = [Device::cpu(), unstable::simulator_with(DeviceProperties::T4)];
    let mut case = Case::<i16>::median(&[255, 255]);
    case.check(
        &[&cards[..], &fast_devices()[1..]].concat(),
        samples(&[3, 2], 1, false).view(),
        "select",
    );
    (case.footprint[[3, 4]], case.rank) = (false, 0);
    case.check(&cards, samples(&[1, 2], 2, false).view(), "select");
}

#[test]
fn maxima_take_long_boxes_in_passes() {
    let cases: [(&[usize], &[usize]); 7] = [
        (&[3, 4], &[70, 300]),
        (&[8, 30, 1], &[30, 70, 3]),
        (&[40, 41], &[50, 60]),
        (&[257], &[700]),
        (&[600, 2], &[311, 5]),
        (&[2, 2, 2, 3], &[5, 4, 6, 7]),
        (&[1, 300, 1], &[2, 170, 20]),
    ];
    for (seed, (size, shape)) in (0..).zip(cases) {
        let case =
            Case::<f32> { edge: edge(seed), omits_nan: seed % 2 == 0, ..Case::maximum(size) };
        // On a slope every sample decides some window.
        let mut input = samples::<u8>(shape, seed, false).mapv(f32::from);
        input
            .iter_mut()
            .zip(0..)
            .for_each(|(value, index)| *value += 300.0 * (index as f32 / 90.0).sin());
        input.as_slice_mut().unwrap()[17] = f32::NAN;
        case.check(&devices(), input.view(), "maximum");
        Case { rank: 0, ..case }.check(&devices(), input.view(), "maximum");
    }
}

#[test]
fn a_maximum_takes_any_length_of_window() {
    let ramp = Array1::from_iter(0..150_000_u32);
    for device in devices() {
        let filter = RankFilter::new(Rank::Minimum, &[100_001]).unwrap().edge(Edge::Nearest);
        let found = filter.plan(&[Axis(0)], &device).unwrap().apply(ramp.view()).unwrap();
        assert!(found == ramp.mapv(|value| value.saturating_sub(50_000)), "{device}");

        let filter = RankFilter::new(Rank::Maximum, &[1 << 26, 1 << 26]).unwrap();
        let found = filter
            .plan(&[Axis(0), Axis(1)], &device)
            .unwrap()
            .apply(array![[1_i8, 5], [-3, 2]].view());
        assert_eq!(found.unwrap(), array![[5, 5], [5, 5]]);
    }
}

#[test]
fn a_disk_is_its_chords() {
    let disk = ArrayD::from_shape_fn(IxDyn(&[21, 21]), |at| {
        at[0].abs_diff(10).pow(2) + at[1].abs_diff(10).pow(2) <= 100
    });
    let input = samples::<u16>(&[50, 60], 1, false);
    let erosion = Case { footprint: disk, rank: 0, ..Case::median(&[21, 21]) };
    erosion.check(&devices(), input.view(), "maximum");
    Case { rank: 100, ..erosion }.check(
        &devices(),
        input.slice(s![..9, ..12]).into_dyn(),
        "select",
    );
}

#[test]
fn the_cpus_networks_take_rows_columns_and_boxes_among_threads() {
    let cases: [(&[usize], &[usize]); 6] = [
        (&[3, 3], &[150, 1100]),
        (&[4, 6], &[90, 130]),
        (&[31], &[70_000]),
        (&[1, 12, 1], &[30, 200, 3]),
        (&[20, 1], &[100, 300]),
        (&[2, 3, 4], &[20, 30, 40]),
    ];
    for (seed, (size, shape)) in (0..).zip(cases) {
        let mut case =
            Case::<f32> { edge: edge(seed), omits_nan: seed % 3 == 1, ..Case::median(size) };
        case.rank -= seed as usize / 2;
        *case.footprint.first_mut().unwrap() = seed < 5;
        let how = case.plan(&Device::cpu()).explain(shape).unwrap();
        assert!(how.to_string().contains("network"), "{size:?}: {how}");
        case.check(&fast_devices(), samples(shape, seed, seed % 3 > 0).view(), "");
    }
}

#[test]
fn small_inputs_give_scipys_results() {
    let (line, spike) = (array![5, 1, 4, 2, 8, 3], array![0, 0, 9, 0, 0]);
    let of = |rank, size| RankFilter::<i32>::new(rank, &[size]).unwrap();
    let footprint =
        RankFilter::with_footprint(Rank::Maximum, array![true, true, false].view()).unwrap();
    let cases = [
        (of(Rank::Median, 4), &line, array![5, 5, 4, 4, 4, 3]),
        (of(Rank::Median, 4).centered(&[-1]), &line, array![5, 4, 4, 4, 3, 8]),
        (of(Rank::Index(-2), 3), &line, array![5, 4, 2, 4, 3, 3]),
        (of(Rank::Percentile(30.0), 5), &line, array![1, 2, 2, 2, 3, 3]),
        (of(Rank::Maximum, 2), &spike, array![0, 0, 9, 9, 0]),
        (footprint, &spike, array![0, 0, 9, 9, 0]),
        (of(Rank::Median, 9).edge(Edge::Wrap), &array![3, 1, 2], array![2, 2, 2]),
        (of(Rank::Median, 9).edge(Edge::Constant(7)), &array![3, 1, 2], array![7, 7, 7]),
        (of(Rank::Median, 3), &array![], array![]),
    ];
    for device in devices() {
        for (filter, input, expected) in &cases {
            assert_eq!(
                filter.plan(&[Axis(0)], &device).unwrap().apply(input.view()).unwrap(),
                expected,
                "{filter:?}"
            );
        }
    }
}

#[test]
fn host_arrays_pass_in_pieces_within_a_budget() {
    let (input, budget) = (samples::<f32>(&[120, 130], 1, true), 48 << 10);
    for case in [Case::median(&[3, 3]), Case::median(&[4, 5]), Case::maximum(&[9, 30])] {
        for edge in [Edge::Wrap, Edge::Constant(1.0)] {
            for device in gpus().iter().map(|device| device.with_memory_budget(budget)) {
                Case { edge, ..case.clone() }.check(
                    std::slice::from_ref(&device),
                    input.view(),
                    "",
                );
                assert!(peak_memory(&device) <= budget);
            }
        }
    }
}

#[test]
fn a_prepared_handle_takes_device_memory_in_bands() {
    let (input, case) = (samples::<i16>(&[300, 270], 1, false), Case::maximum(&[2, 259]));
    let expected = case.plan(&Device::cpu()).apply(input.view()).unwrap();
    for device in gpus().iter().map(|device| device.with_memory_budget(256 << 10)) {
        let plan = case.plan(&device);
        assert!((1..=65 << 10).contains(&plan.workspace_bytes(input.shape()).unwrap()));
        let mut handle = plan.prepare(input.shape()).unwrap();
        let samples = DeviceBuffer::from_slice(&device, input.as_slice().unwrap()).unwrap();
        let (mut output, allocations) =
            (DeviceBuffer::zeroed(&device, input.len()).unwrap(), unstable::allocations(&device));
        handle.enqueue(&samples, &mut output).unwrap();
        assert_eq!(unstable::allocations(&device), allocations);
        assert!(output.to_vec().unwrap() == expected.as_slice().unwrap());
    }
}

#[test]
fn a_stream_gives_the_outputs_of_one_call() {
    fn check<E: Ranked + Default>() {
        let strategy = (1..40_usize, any::<usize>(), vec(0..70_usize, 1..5), 0..5_u64, 0..3_usize);
        property(25, strategy, |(len, draw, chunks, seed, rank)| {
            let (origin, rank) =
                ((draw % len) as isize - len as isize / 2, [0, len / 2, draw / 64 % len][rank]);
            let case =
                Case::<E> { origins: vec![origin], rank, edge: edge(seed), ..Case::median(&[len]) };
            let input = samples::<E>(&[2, chunks.iter().sum()], seed, true)
                .into_dimensionality::<firnace::ndarray::Ix2>()
                .unwrap();
            for device in devices() {
                let (mut stream, mut parts, mut first) =
                    (case.filter().streaming(2, &device).unwrap(), Vec::new(), 0);
                for len in &chunks {
                    parts.push(
                        stream.push_axis(input.slice(s![.., first..first + len]), Axis(1)).unwrap(),
                    );
                    first += len;
                }
                parts.push(stream.flush_axis(Axis(1)).unwrap());
                for channel in 0..2 {
                    let found =
                        Array1::from_iter(parts.iter().flat_map(|part| part.row(channel).to_vec()));
                    assert_same(
                        found.view().into_dyn(),
                        case.expected(input.row(channel).into_dyn()).view(),
                        &device,
                    );
                }
            }
        });
    }
    check::<u8>();
    check::<f64>();
}

#[test]
fn bad_windows_are_named_at_once() {
    let cpu = Device::cpu();
    let plan = |rank, size: &[usize], axes: &[usize]| {
        RankFilter::<f32>::new(rank, size)?
            .plan(&axes.iter().copied().map(Axis).collect::<Vec<_>>(), &cpu)
    };
    let line = RankFilter::<f32>::new(Rank::Median, &[4]).unwrap();
    let huge = array![true, false];
    let cases: [(Result<_, Error>, &str); _] = [
        (plan(Rank::Median, &[], &[]).map(drop), "at least one sample"),
        (plan(Rank::Median, &[3, 0], &[0, 1]).map(drop), "at least one sample"),
        (plan(Rank::Median, &[256, 255], &[0, 1]).map(drop), "limit of 65025"),
        (plan(Rank::Maximum, &[usize::MAX], &[0]).map(drop), "limit of 67108864"),
        (plan(Rank::Index(9), &[3, 3], &[0, 1]).map(drop), "Index(9) in a window of 9"),
        (plan(Rank::Index(-10), &[3, 3], &[0, 1]).map(drop), "Index(-10)"),
        (plan(Rank::Percentile(f64::NAN), &[3], &[0]).map(drop), "NaN"),
        (plan(Rank::Median, &[3, 3], &[1, 1]).map(drop), "each axis once"),
        (plan(Rank::Median, &[3, 3], &[1]).map(drop), "with 1 axes"),
        (
            plan(Rank::Median, &[3], &[1])
                .and_then(|plan| plan.apply(array![1.0].view()))
                .map(drop),
            "no axis 1",
        ),
        (
            plan(Rank::Median, &[3], &[0])
                .and_then(|plan| plan.reading::<u8>(Scaling::NONE))
                .map(drop),
            "stored type",
        ),
        (line.clone().centered(&[2]).plan(&[Axis(0)], &cpu).map(drop), "origin 2"),
        (line.edge(Edge::Wrap).streaming(1, &cpu).map(drop), "Wrap"),
        (
            RankFilter::<u8>::new(Rank::Median, &[3, 3])
                .and_then(|filter| filter.streaming(1, &cpu))
                .map(drop),
            "one axis",
        ),
        (
            RankFilter::<u8>::with_footprint(Rank::Median, array![false].view()).map(drop),
            "all false",
        ),
        (
            RankFilter::<u8>::with_footprint(Rank::Minimum, huge.broadcast([1 << 20, 2]).unwrap())
                .map(drop),
            "limit of 65025",
        ),
    ];
    for (outcome, words) in cases {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}
