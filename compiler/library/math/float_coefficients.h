// Written by coefficients.py. NAME_1 + NAME_2 + ... is NAME in more than working precision.

#define PI (0x1.921fb6p+1f)
#define LN2 (0x1.62e43p-1f)
#define SQRT_HALF (0x1.6a09e6p-1f)
#define CBRT2 (0x1.428a3p+0f)
#define CBRT_HALF (0x1.965feap-1f)
#define LOG_SQRT_2PI (0x1.d67f1cp-1f)
#define LN2_1 (0x1.62e4p-1f)
#define LN2_2 (0x1.7f7d1cp-20f)
#define LOG10_2_1 (0x1.344p-2f)
#define LOG10_2_2 (0x1.3509f8p-18f)
#define LN10_1 (0x1.26bb1cp+1f)
#define LN10_2 (-0x1.12aabap-25f)
#define LOG2_E_1 (0x1.715476p+0f)
#define LOG2_E_2 (0x1.4ae0cp-26f)
#define LOG10_E_1 (0x1.bcb7b2p-2f)
#define LOG10_E_2 (-0x1.5b235ep-27f)
#define INVERSE_PI_1 (0x1.45f306p-2f)
#define INVERSE_PI_2 (0x1.b9391p-27f)
#define HALF_PI_1 (0x1.921fb6p+0f)
#define HALF_PI_2 (-0x1.777a5cp-25f)
#define HALF_PI_3 (-0x1.ee59dap-50f)

// Terms of pi/2 whose products with a quotient are exact, but for the last.
static constant double HALF_PI_TERMS[] = {
    0x1.921fb5444p+0, 0x1.68c234c4c6629p-39,
};

// The bits of 1 / (2 pi), with two words before the point.
static constant uint TURNS_PER_RADIAN[] = {
    0x00000000, 0x00000000, 0x28be60db, 0x9391054a, 0x7f09d5f4, 0x7d4d3770, 0x36d8a566, 0x4f10e410, 0x7f9458ea,
    0xf7aef158,
};

// exp(r) = 1 + r P(r), to within 2^-23.4.
static constant float EXP[] = {
    0x1.fffff6p-1f, 0x1.fffdc2p-2f, 0x1.555a7ap-3f, 0x1.573b96p-5f, 0x1.0fa432p-7f,
};

// exp2(r) = 1 + r P(r), to within 2^-23.3.
static constant float EXP2[] = {
    0x1.62e42ap-1f, 0x1.ebf9bcp-3f, 0x1.c6b6a2p-5f, 0x1.3cea66p-7f, 0x1.5bf8c2p-10f,
};

// expm1(r) = r + r^2 P(r), to within 2^-26.1.
static constant float EXPM1[] = {
    0x1.fffffep-2f, 0x1.5554bp-3f, 0x1.555718p-5f, 0x1.1227b8p-7f, 0x1.6b7182p-10f,
};

// sinh(x) = x + x^3 P(x^2), to within 2^-25.3.
static constant float SINH[] = {
    0x1.555598p-3f, 0x1.10f768p-7f, 0x1.ab3fdp-13f,
};

// log(1 + f) = f + f^2 P(f), to within 2^-25.0.
static constant float LOG[] = {
    -0x1.fffffap-2f, 0x1.5556f4p-2f, -0x1.0004b2p-2f, 0x1.98d2b8p-3f, -0x1.535998p-3f, 0x1.3182p-3f, -0x1.2519cp-3f,
    0x1.66092p-4f,
};

// 2 atanh(s) = 2 s + s^3 P(s^2), to within 2^-30.2.
static constant float ATANH[] = {
    0x1.55557ap-1f, 0x1.995ed6p-2f, 0x1.31e08p-2f,
};

// cbrt(m) = P(m), to within 2^-13.7.
static constant float CBRT[] = {
    0x1.f8552ep-2f, 0x1.7abb2cp-1f, -0x1.2956eep-2f, 0x1.dcec76p-5f,
};

// sin(r) = r + r^3 P(r^2), to within 2^-27.7.
static constant float SIN[] = {
    -0x1.555544p-3f, 0x1.1106aap-7f, -0x1.990d76p-13f,
};

// cos(r) = 1 + r^2 P(r^2), to within 2^-24.4.
static constant float COS[] = {
    -0x1.ffffa8p-2f, 0x1.553c7ep-5f, -0x1.63f924p-10f,
};

// sin(2 pi t) = t (1/4 - t^2) P(t^2), to within 2^-21.4.
static constant float SIN_TURNS[] = {
    0x1.921facp+4f, -0x1.035658p+6f, 0x1.0c2136p+6f, -0x1.303b52p+5f, 0x1.803032p+3f,
};

// cos(2 pi t) = 1 + t^2 P(t^2), to within 2^-26.2.
static constant float COS_TURNS[] = {
    -0x1.3bd3cap+4f, 0x1.03c1bap+6f, -0x1.55cep+6f, 0x1.e1664p+5f, -0x1.9fded4p+4f, 0x1.a3ce1ep+2f,
};

// asin(x) = x + x^3 P(x^2), to within 2^-27.6.
static constant float ASIN[] = {
    0x1.5555c8p-3f, 0x1.330206p-4f, 0x1.747b74p-5f, 0x1.8c4134p-6f, 0x1.5959d6p-5f,
};

// atan(x) = x + x^3 P(x^2), to within 2^-25.8.
static constant float ATAN[] = {
    -0x1.5554dcp-2f, 0x1.9978eep-3f, -0x1.230abp-3f, 0x1.b4dfdcp-4f, -0x1.3553f6p-4f, 0x1.61f768p-5f, -0x1.0c243p-6f,
    0x1.7ec274p-9f,
};

// erf(x) = 1 - (1 + x P(x))^-8, to within 2^-23.6.
static constant float ERF[] = {
    0x1.20dd74p-3f, 0x1.6eb24p-4f, 0x1.91dd98p-6f, 0x1.c34da6p-9f, 0x1.330b1ap-10f, 0x1.d6293ap-12f, -0x1.66bf16p-14f,
    0x1.1d4716p-15f,
};

// erfc(x) = exp(-x^2) P(t) / (x + 3), t = (x - 3) / (x + 3), to within 2^-22.9.
static constant float ERFC[] = {
    0x1.12f22p+0f, -0x1.c44c5cp-1f, 0x1.2e3166p-1f, -0x1.3de6dep-2f, 0x1.e9f686p-4f, -0x1.b8e7e2p-6f, -0x1.a7030ap-10f,
    0x1.924974p-9f, 0x1.481856p-14f,
};

// 1 / gamma(1 + f) = 1 + f P(f), to within 2^-26.0.
static constant float RECIPROCAL_GAMMA[] = {
    0x1.2788dp-1f, -0x1.4fcf4p-1f, -0x1.5817bcp-5f, 0x1.55123ap-3f, -0x1.598a8p-5f, -0x1.3b7c56p-7f, 0x1.d1d61cp-8f,
    -0x1.2356a6p-10f,
};

// gamma(x) = sqrt(2 pi / x) (x / e)^x exp(P(1 / x^2) / x), to within 2^-32.1.
static constant float STIRLING[] = {
    0x1.555552p-4f, -0x1.6b2db2p-9f,
};
